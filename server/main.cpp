#include <grp.h>

#include <csignal>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/flags.hpp"
#include "arena/support/daemon/units.hpp"
#include "server/server.hpp"

namespace larder::server {
namespace {

constexpr const char* kFooter =
    R"(The arena outlives larderd: clients go on reading it, and the next larderd takes it over.

Examples:
  larderd --size 1G
  larderd --size 4G --snapshot /var/lib/larder/snapshot --metrics 127.0.0.1:9153

Exit codes: 0 after SIGTERM or SIGINT, 1 on a failure, 2 on a bad flag.)";

gid_t parse_group(const std::string& name) {
  if (const group* found = getgrnam(name.c_str())) return found->gr_gid;
  if (gid_t id = 0; CLI::detail::lexical_cast(name, id)) return id;
  throw Error("there is no group '" + name + "'");
}

// Adds a flag whose text goes to `apply`. An Error from `apply` becomes a usage error that names the flag.
CLI::Option* add_flag(CLI::App& app, const std::string& name, const std::string& help,
                      const std::function<void(const std::string&)>& apply) {
  const auto checked = [name, apply](const std::string& text) {
    try {
      apply(text);
    } catch (const Error& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  return app.add_option_function<std::string>(name, checked, help);
}

void add_flags(CLI::App& app, Options& options) {
  add_flag(app, "--size", "The whole cache, index included, from 8M to 64G [as it was, else 256M]",
           [&](const auto& text) { options.geometry = arena::Geometry::for_size(program::parse_size(text)); })
      ->type_name("SIZE");
  add_flag(app, "--hugepages", "auto uses them where it can; require fails without them; off [auto]",
           [&](const auto& text) {
             if (text != "auto" && text != "require" && text != "off")
               throw Error("'" + text + "' is not auto, require or off");
             options.huge_pages = text == "auto"  ? HugePages::automatic
                                  : text == "off" ? HugePages::off
                                                  : HugePages::require;
           })
      ->type_name("auto|require|off");
  CLI::Option* snapshot = app.add_option("--snapshot", options.snapshot,
                                         "Write this file at intervals and on exit; read it if there is no arena")
                              ->type_name("FILE");
  add_flag(app, "--snapshot-interval", "Time between snapshots; 0 for only on exit [5m]",
           [&](const auto& text) { options.snapshot_interval = program::parse_seconds(text); })
      ->type_name("TIME")
      ->needs(snapshot);
  add_flag(app, "--metrics", "Serve Prometheus metrics at /metrics", [&](const auto& text) {
    options.metrics = program::Address::parse(text);
  })->type_name("ADDR:PORT");
  add_flag(app, "--group", "The group that may read and insert [the directory's]", [&](const auto& text) {
    options.group = parse_group(text);
  })->type_name("GROUP");
  app.add_option("--max-clients", options.max_clients, "Handles that may attach, each with a 516 KiB ring [1024]")
      ->type_name("N")
      ->check(CLI::Range(1, 16384).description(""));
}

int run(int argc, const char* const* argv) {
  CLI::App app("The server of a DNS cache in shared memory: it owns the arena, and is its only writer.", "larderd");
  app.footer(kFooter);
  std::string directory;
  Options options;
  program::add_common_flags(app, directory);
  add_flags(app, options);
  if (const std::optional<int> code = program::parse_flags(app, argc, argv)) return *code;

  options.directory = arena::CacheDir(directory);
  // SIGHUP is ignored: there is nothing to reload, and a closed terminal should not cost the last snapshot.
  std::signal(SIGHUP, SIG_IGN);
  program::raise_descriptor_limit();
  Server(std::move(options)).run();
  return 0;
}

}  // namespace
}  // namespace larder::server

int main(int argc, char** argv) {
  return larder::program::run_program("larderd", 1, [&] { return larder::server::run(argc, argv); });
}
