#include "arena/support/daemon/flags.hpp"
#include "client/resolver/supervisor/supervisor.hpp"

namespace larder::resolver {
namespace {

// A command-line flag. It sets the config key of the same name.
struct Flag {
  const char* name;
  const char* value;  // This names the value in --help. It is null if the flag takes none.
  bool repeats;
  const char* help;
};

constexpr auto kFlags = std::to_array<Flag>({
    {"--listen", "ADDR:PORT", true, "Where to serve UDP and TCP, or tls://ADDR or https://ADDR; repeat [127.0.0.1:53]"},
    {"--tls-cert-file", "FILE", false, "The certificate for those two, with its intermediates"},
    {"--tls-key-file", "FILE", false, "Its key [the same file]"},
    {"--upstream", "ADDR[:PORT]", true, "Where misses go, or tls://ADDR#NAME or https://ADDR/PATH#NAME; repeat"},
    {"--xdp", "INTERFACE", false, "Answer UDP queries on this interface through AF_XDP, past the kernel's sockets"},
    {"--workers", "N", false, "How many worker processes [one for each CPU, up to 8]"},
    {"--ecs", nullptr, false, "Send client subnets upstream, and cache answers by their scope"},
    {"--serve-stale", "SECONDS", false, "Keep expired answers this long, for when upstreams fail [0]"},
    {"--stale-wait-ms", "N", false, "How long a query for one of those waits for the upstream [1800]"},
    {"--prefetch-budget", "PERCENT", false, "The extra upstream queries that renewing popular answers may cause [30]"},
    {"--tag", "TEXT", false, "Share answers only with resolvers that have the same tag"},
    {"--valkey", "ADDR:PORT", true, "Share answers and purges with other hosts: [tls://][USER@]ADDR[:PORT][#NAME]"},
    {"--valkey-password-file", "FILE", false, "Valkey's password [$LARDER_VALKEY_PASSWORD]"},
    {"--valkey-ca-file", "FILE", false, "The certificates to trust for Valkey [the system's]"},
    {"--valkey-cert-file", "FILE", false, "A certificate and key to show to Valkey"},
    {"--valkey-timeout-ms", "N", false, "How long a miss waits for Valkey [50]"},
    {"--allow", "CIDR", true, "Who may ask, besides loopback and private ranges; repeat for more"},
    {"--deny", "CIDR", true, "Who gets no reply; repeat for more"},
    {"--rate-limit", "N", false, "The most queries a second from one client [no limit]"},
    {"--user", "NAME", false, "Become this user once the ports are bound"},
    {"--metrics", "ADDR:PORT", false, "Serve /metrics, /healthz and /readyz"},
});

constexpr const char* kExamples = R"(Examples:
  larder-resolver --listen 127.0.0.1:5353 --upstream 192.0.2.53
  larder-resolver --config /etc/larder/resolver.toml --check-config

SIGHUP reloads the settings. SIGTERM stops the resolver.)";

void add_flags(CLI::App& app, std::vector<Assignment>& assignments) {
  for (const Flag& flag : kFlags) {
    const auto assign = [&assignments, &flag](const std::vector<std::string>& values) {
      std::string key = flag.name + 2;
      std::ranges::replace(key, '-', '_');
      assignments.push_back({.key = key, .values = values, .origin = flag.name});
    };
    if (flag.value == nullptr) {
      app.add_flag_function(
          flag.name, [assign](std::int64_t count) { assign({count > 0 ? "true" : "false"}); }, flag.help);
    } else if (flag.repeats) {
      app.add_option_function<std::vector<std::string>>(flag.name, assign, flag.help)
          ->type_name(flag.value)
          ->delimiter(',')
          ->allow_extra_args(false);
    } else {
      app.add_option_function<std::string>(
             flag.name, [assign](const std::string& value) { assign({value}); }, flag.help)
          ->type_name(flag.value)
          ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    }
  }
}

int run_resolver(int argc, const char* const* argv) {
  CLI::App app("A caching DNS forwarder whose workers share larder's cache.", "larder-resolver");
  ConfigSource source;
  std::string directory;
  bool only_check = false;
  bool takes_over = false;
  add_flags(app, source.flags);
  app.add_option("--config", source.file, "A TOML file of settings; flags win over it")->type_name("FILE");
  app.add_flag("--check-config", only_check, "Check the settings and the files that they name, then exit");
  app.add_flag("--takeover", takes_over, "Replace a resolver on the same addresses and cache, and lose no query");
  program::add_common_flags(app, directory);
  app.footer(kExamples);
  if (const std::optional<int> exit_code = program::parse_flags(app, argc, argv)) return *exit_code;
  if (!directory.empty()) source.flags.push_back({.key = "dir", .values = {directory}, .origin = "--dir"});

  if (only_check) {
    check_config(source);
    program::log("the settings are valid");
  } else {
    supervise(source, takes_over);
  }
  return 0;
}

}  // namespace
}  // namespace larder::resolver

int main(int argc, char** argv) {
  return larder::program::run_program("larder-resolver", 1, [&] { return larder::resolver::run_resolver(argc, argv); });
}
