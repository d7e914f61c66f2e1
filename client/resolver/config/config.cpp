#include "client/resolver/config/config.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <set>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/units.hpp"
#include "client/resolver/config/own_addresses.hpp"
#include "client/resolver/config/toml_file.hpp"
#include "client/resolver/config/word_lines.hpp"
#include "client/resolver/config/zone_name.hpp"

namespace larder::resolver {
namespace {

constexpr unsigned kMaxWorkers = 256;
constexpr unsigned kMaxDefaultWorkers = 8;

// One value of a setting, with the parsers for each type of value.
struct Value {
  std::string text;
  std::string_view zone;
  std::string_view folder;  // Relative paths start from this folder. It ends in a slash, or is empty.

  [[nodiscard]] bool boolean() const {
    const std::string word = lower_case(text);
    if (word == "true" || word == "yes" || word == "on") return true;
    if (word == "false" || word == "no" || word == "off") return false;
    throw Error(fmt::format("'{}' is neither true nor false; write one of the two", text));
  }
  [[nodiscard]] unsigned count(unsigned most, unsigned least = 1) const {
    unsigned number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error == std::errc{} && end == text.data() + text.size() && number >= least && number <= most) return number;
    throw Error(fmt::format("'{}' will not do; give a whole number from {} to {}", text, least, most));
  }
  // Returns whether the value is the second of two words.
  [[nodiscard]] bool choice(std::string_view first, std::string_view second) const {
    const std::string word = lower_case(text);
    if (word == first || word == second) return word == second;
    throw Error(fmt::format("'{}' will not do; write \"{}\" or \"{}\"", text, first, second));
  }
  [[nodiscard]] Seconds seconds(Seconds least, Seconds most) const {
    const Seconds number = program::parse_seconds(text);
    if (number >= least && number <= most) return number;
    throw Error(fmt::format("'{}' is out of range; give {} to {} seconds", text, least, most));
  }
  [[nodiscard]] std::string path() const {
    return text.empty() || text.starts_with('/') ? text : std::string(folder) + text;
  }
};

void add_upstream(Config& config, std::string_view zone, const Value& value) {
  std::vector<UpstreamEntry>& entries = config.forward[parse_zone(zone)].entries;
  if (value.text.starts_with('/') || value.text.starts_with("./") || value.text.starts_with("../")) {
    entries.emplace_back(value.path());
    config.resolv_confs.try_emplace(value.path());
  } else {
    entries.emplace_back(Endpoint::parse(value.text));
  }
}

void add_listener(Config& config, const Value& value) {
  const Endpoint endpoint = Endpoint::parse(value.text, Endpoint::Service::listener);
  std::vector<Endpoint>& listen = config.startup.listen;
  const auto same = std::ranges::find(listen, endpoint.address, &Endpoint::address);
  if (same == listen.end()) return listen.push_back(endpoint);
  if (*same != endpoint)
    throw Error(fmt::format("{} and {} share a port; give each its own", same->text(), endpoint.text()));
}

void set_tag(Config& config, const Value& value) {
  if (value.text.size() > dns::kMaxTagBytes) throw Error(fmt::format("use at most {} bytes", dns::kMaxTagBytes));
  config.cache.tag = value.text;
}

void add_logged_kind(Config& config, const Value& value) {
  const std::string word = lower_case(value.text);
  QueryLogFilter& filter = config.query_log_filter;
  if (word == "failed") {
    filter.failed = true;
  } else if (word == "blocked") {
    filter.blocked = true;
  } else if (word == "slow") {
    filter.slow = true;
  } else {
    throw Error(fmt::format(R"('{}' will not do; write "failed", "blocked" or "slow")", value.text));
  }
}

struct Setting {
  enum class Takes : bool { one, many };

  std::string_view key;
  Takes takes;
  void (*apply)(Config&, const Value&);
};

constexpr auto kOne = Setting::Takes::one;
constexpr auto kMany = Setting::Takes::many;

// Every key of the config file has a row here, which parses its value into the Config.
constexpr auto kSettings = std::to_array<Setting>({
    {"listen", kMany, add_listener},
    {"workers", kOne, [](auto& c, auto& v) { c.startup.workers = v.count(kMaxWorkers); }},
    {"user", kOne, [](auto& c, auto& v) { c.startup.user = v.text; }},
    {"metrics", kOne, [](auto& c, auto& v) { c.startup.metrics = Address::parse(v.text); }},
    {"xdp", kOne, [](auto& c, auto& v) { c.startup.xdp = v.text; }},
    {"dir", kOne, [](auto& c, auto& v) { c.directory = v.path(); }},
    {"tag", kOne, set_tag},
    {"ecs", kOne, [](auto& c, auto& v) { c.cache.subnets = v.boolean(); }},
    {"serve_stale", kOne, [](auto& c, auto& v) { c.cache.policy.stale_seconds = v.seconds(0, dns::kMaxStaleSeconds); }},
    {"min_ttl", kOne, [](auto& c, auto& v) { c.cache.policy.min_ttl = v.seconds(0, dns::kMaxTtl); }},
    {"max_ttl", kOne, [](auto& c, auto& v) { c.cache.policy.max_ttl = v.seconds(1, dns::kMaxTtl); }},
    {"max_negative_ttl", kOne, [](auto& c, auto& v) { c.cache.policy.max_negative_ttl = v.seconds(0, dns::kMaxTtl); }},
    {"prefetch", kOne, [](auto& c, auto& v) { c.prefetch = v.boolean(); }},
    {"prefetch_budget", kOne,
     [](auto& c, auto& v) { c.cache.prefetch_budget = static_cast<std::uint16_t>(v.count(1000, 0)); }},
    {"stale_wait_ms", kOne, [](auto& c, auto& v) { c.stale_wait = std::chrono::milliseconds(v.count(10'000, 0)); }},
    {"upstream_dnssec", kOne, [](auto& c, auto& v) { c.cache.passes_dnssec_ok = v.choice("always", "client"); }},
    {"upstream", kMany, [](auto& c, auto& v) { add_upstream(c, ".", v); }},
    {"forward", kMany, [](auto& c, auto& v) { add_upstream(c, v.zone, v); }},
    {"upstream_order", kOne, [](auto& c, auto& v) { c.upstreams_in_order = v.choice("fastest", "listed"); }},
    {"tls_ca_file", kOne, [](auto& c, auto& v) { c.tls_ca_file = v.path(); }},
    {"valkey", kMany,
     [](auto& c,
        auto& v) { c.valkey.servers.push_back(net::Endpoint::parse(v.text, net::Endpoint::Service::valkey)); }},
    {"valkey_password_file", kOne, [](auto& c, auto& v) { c.valkey.password_file = v.path(); }},
    {"valkey_ca_file", kOne, [](auto& c, auto& v) { c.valkey.ca_file = v.path(); }},
    {"valkey_cert_file", kOne, [](auto& c, auto& v) { c.valkey.cert_file = v.path(); }},
    {"valkey_timeout_ms", kOne,
     [](auto& c,
        auto& v) { c.valkey.timeout = std::chrono::milliseconds(v.count(valkey::Settings::kMaxTimeout.count())); }},
    {"allow", kMany, [](auto& c, auto& v) { c.allow.add(v.text); }},
    {"allow_private", kOne, [](auto& c, auto& v) { c.allow_private = v.boolean(); }},
    {"deny", kMany, [](auto& c, auto& v) { c.deny.add(v.text); }},
    {"proxy_from", kMany, [](auto& c, auto& v) { c.proxy_from.add(v.text); }},
    {"rate_limit", kOne, [](auto& c, auto& v) { c.rate_limit.per_second = v.count(10'000'000, 0); }},
    {"rate_limit_ipv4_prefix", kOne, [](auto& c, auto& v) { c.rate_limit.ipv4_prefix = v.count(32); }},
    {"rate_limit_ipv6_prefix", kOne, [](auto& c, auto& v) { c.rate_limit.ipv6_prefix = v.count(128); }},
    {"cookies", kOne, [](auto& c, auto& v) { c.cookies = v.boolean(); }},
    {"cookie_secret_file", kOne, [](auto& c, auto& v) { c.cookie_secret_file = v.path(); }},
    {"tls_cert_file", kOne, [](auto& c, auto& v) { c.tls_cert_file = v.path(); }},
    {"tls_key_file", kOne, [](auto& c, auto& v) { c.tls_key_file = v.path(); }},
    {"tcp_connections", kOne, [](auto& c, auto& v) { c.tcp_connections = v.count(100'000); }},
    {"tcp_idle", kOne, [](auto& c, auto& v) { c.tcp_idle = v.seconds(1, 3600); }},
    {"hosts", kMany, [](auto& c, auto& v) { c.hosts.push_back(v.path()); }},
    {"block_lists", kMany, [](auto& c, auto& v) { c.block_lists.push_back(v.path()); }},
    {"allow_lists", kMany, [](auto& c, auto& v) { c.allow_lists.push_back(v.path()); }},
    {"exact_hosts_lines", kOne, [](auto& c, auto& v) { c.exact_hosts_lines = v.boolean(); }},
    {"query_log", kOne, [](auto& c, auto& v) { c.query_log = v.text == "-" ? v.text : v.path(); }},
    {"query_log_only", kMany, add_logged_kind},
    {"query_log_slow_ms", kOne,
     [](auto& c, auto& v) { c.query_log_filter.slow_wait = std::chrono::milliseconds(v.count(10'000)); }},
});

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

const Setting& setting_for(const Assignment& assignment) {
  const std::string_view key = assignment.key;
  const std::string_view last_part = key.substr(key.rfind('.') + 1, 64);
  const Setting& nearest = *std::ranges::min_element(
      kSettings, {}, [&](const Setting& setting) { return edit_distance(last_part, setting.key); });
  if (nearest.key != key) {
    throw Error(fmt::format("{}: unknown key '{}'; did you mean '{}'{}?", assignment.origin, key, nearest.key,
                            key.find('.') == std::string_view::npos ? "" : ", above the first [table]"));
  }
  return nearest;
}

// A common mistake is to add a setting at the end of the file, where TOML makes it a zone of the [forward] table.
void check_zone(const Assignment& assignment) {
  if (assignment.zone.empty()) throw Error("write a [forward] line, and below it \"ZONE\" = [\"ADDR\"]");
  if (std::ranges::count(kSettings, lower_case(assignment.zone), &Setting::key) != 0) {
    throw Error(fmt::format("this is below [forward]; move it above, or write \"{}.\" for a zone", assignment.zone));
  }
  if (assignment.values.empty()) throw Error("the zone has no upstream; give one, or remove the line");
  if (const std::string doubt = doubt_about_zone(assignment.zone); !doubt.empty()) {
    program::log("{}: the zone '{:.200}' matches no ordinary name: {}", assignment.origin, assignment.zone, doubt);
  }
}

std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t");
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

void apply(const Assignment& assignment, std::string_view folder, Config& config) {
  const Setting& setting = setting_for(assignment);
  try {
    if (setting.takes == kOne && assignment.values.size() != 1) throw Error("give one value, not a list");
    if (setting.key == "forward") check_zone(assignment);
    for (const std::string& text : assignment.values) {
      if (text.find('\0') != std::string::npos) throw Error("the value holds a zero byte; remove it");
      setting.apply(config, {trimmed(text), assignment.zone, folder});
    }
  } catch (const Error& error) {
    if (assignment.origin.starts_with("--")) throw Error(fmt::format("{}: {}", assignment.origin, error.what()));
    const std::string& name = assignment.zone.empty() ? assignment.key : assignment.zone;
    throw Error(fmt::format("{}: {}: {}", assignment.origin, name, error.what()));
  }
}

void apply_file(const ConfigSource& source, Config& config) {
  const std::string folder = source.file.substr(0, source.file.rfind('/') + 1);
  std::set<std::string> seen;
  for (const Assignment& assignment : read_toml_file(source.file)) {
    if (assignment.zone.empty() && !seen.insert(assignment.key).second) {
      throw Error(fmt::format("{}: '{}' is set twice; remove one", assignment.origin, assignment.key));
    }
    const bool is_root = without_zone_marks(assignment.zone) == ".";
    const std::string_view key = is_root ? "upstream" : std::string_view(assignment.key);
    if (std::ranges::count(source.flags, key, &Assignment::key) == 0) apply(assignment, folder, config);
  }
}

unsigned default_workers() {
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) != 0) return kMaxDefaultWorkers;
  return std::min<unsigned>(CPU_COUNT(&cpus), kMaxDefaultWorkers);
}

// Rejects an upstream that is this resolver. Loops through other servers are found at run time, by Routes.
void check_not_own_upstream(const Config& config, const UpstreamEntry& entry) {
  const Endpoint* endpoint = std::get_if<Endpoint>(&entry);
  if (endpoint == nullptr || !reaches_listener(endpoint->address, config.startup.listen, is_loopback)) return;
  throw Error(fmt::format("upstream {} is this resolver itself, which is a forwarding loop; name another server",
                          endpoint->text()));
}

void check_consistency(const Config& config) {
  if (config.forward.empty()) throw Error("no upstream; give --upstream ADDR, or set upstream in the --config file");
  for (const auto& [zone, upstreams] : config.forward) {
    for (const UpstreamEntry& entry : upstreams.entries) check_not_own_upstream(config, entry);
  }
  const auto encrypted = std::ranges::find_if(config.startup.listen, &Endpoint::is_encrypted);
  if (encrypted != config.startup.listen.end() && config.tls_cert_file.empty()) {
    throw Error(fmt::format("{} needs a certificate; set tls_cert_file and tls_key_file", encrypted->text()));
  }
  if (const dns::Policy& policy = config.cache.policy; policy.min_ttl > policy.max_ttl) {
    throw Error(fmt::format("min_ttl is {}, above max_ttl of {}; lower the one or raise the other", policy.min_ttl,
                            policy.max_ttl));
  }
}

}  // namespace

Config load_config(const ConfigSource& source) {
  Config config;
  if (!source.file.empty()) apply_file(source, config);
  for (const Assignment& flag : source.flags) apply(flag, "", config);
  if (config.startup.listen.empty()) add_listener(config, {"127.0.0.1"});
  if (config.tls_key_file.empty()) config.tls_key_file = config.tls_cert_file;
  if (config.startup.workers == 0) config.startup.workers = default_workers();
  const auto always_allowed = config.allow_private ? dns::non_public_networks() : dns::loopback_networks();
  for (const dns::Subnet& network : always_allowed) config.allow.add(network);
  check_consistency(config);
  if (config.stale_wait != Config{}.stale_wait && config.cache.policy.stale_seconds == 0) {
    program::log("stale_wait_ms is set, but this resolver keeps no expired answers; set serve_stale too");
  }
  if (!config.cookies && !config.cookie_secret_file.empty()) {
    program::log("cookie_secret_file is set, but this resolver gives no cookies; set cookies = true too");
  }
  if (const QueryLogFilter& filter = config.query_log_filter;
      filter.slow_wait != QueryLogFilter{}.slow_wait && !filter.slow) {
    program::log(R"(query_log_slow_ms is set, but does nothing; add "slow" to query_log_only)");
  }
  return config;
}

}  // namespace larder::resolver
