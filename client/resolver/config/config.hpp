#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "client/common/net/endpoint.hpp"
#include "client/common/valkey/config.hpp"
#include "client/lib/answers/answer_cache.hpp"
#include "client/resolver/config/networks.hpp"
#include "client/resolver/config/resolv_conf.hpp"

namespace larder::resolver {

using net::Endpoint;

// The settings that a reload cannot change, because applying them may need root.
struct StartupConfig {
  std::vector<Endpoint> listen;  // The protocol `udp` stands for both UDP and TCP.
  unsigned workers = 0;
  std::string user;
  std::optional<Address> metrics;
  std::string xdp;  // This names an interface, or is empty.

  bool operator==(const StartupConfig&) const = default;
};

// One item of a list of upstreams: an address, or the path of a file in the form of resolv.conf.
using UpstreamEntry = std::variant<Endpoint, std::string>;

// The upstreams of one zone.
struct UpstreamList {
  std::vector<Endpoint> endpoints;     // This is empty while none of the entries gives a server.
  bool in_order = false;               // If so, the first that works is asked, and otherwise the fastest.
  std::vector<UpstreamEntry> entries;  // fill_upstream_lists() works out the other two members from these.
};

// Addresses that share a prefix of these lengths count as one client.
struct RateLimit {
  unsigned per_second = 0;  // With 0, there is no limit.
  unsigned ipv4_prefix = 32;
  unsigned ipv6_prefix = 64;
};

// The kinds of reply that the query log is limited to. With none, it takes every reply.
struct QueryLogFilter {
  bool failed = false;
  bool blocked = false;
  bool slow = false;
  std::chrono::milliseconds slow_wait{100};
};

// All of the resolver's settings, after they have been checked. docs/configuration.md describes them.
struct Config {
  StartupConfig startup;
  std::string directory;
  dns::Settings cache{.policy = {.max_ttl = 24 * 3600, .max_negative_ttl = 3600}, .prefetch_budget = 30};
  bool prefetch = true;
  std::chrono::milliseconds stale_wait{1800};  // RFC 8767 section 5 recommends this wait.

  // This maps each zone's name, in wire form and lower case, to its upstreams.
  std::map<std::string, UpstreamList> forward;
  bool upstreams_in_order = false;
  std::map<std::string, ResolvConf> resolv_confs;  // The key is the file's path.
  std::string tls_ca_file;
  valkey::Settings valkey;  // With no servers, this host is in no fleet.

  Networks allow;  // These may ask. load_config() adds loopback, and with `allow_private` the private ranges.
  bool allow_private = true;
  Networks deny;        // These get no reply, even if they may ask.
  Networks proxy_from;  // Whatever comes from these starts with a PROXY header.
  RateLimit rate_limit;
  bool cookies = false;
  std::string cookie_secret_file;
  unsigned tcp_connections = 1000;
  Seconds tcp_idle = 10;
  std::string tls_cert_file;
  std::string tls_key_file;

  std::vector<std::string> hosts;
  std::vector<std::string> block_lists;
  std::vector<std::string> allow_lists;
  bool exact_hosts_lines = false;  // If so, a block list's line with an address blocks no name below its own.
  std::string query_log;
  QueryLogFilter query_log_filter;
};

// One setting as it was typed, in the file or on the command line, before it is checked.
struct Assignment {
  std::string key;
  std::string zone;  // Only the key "forward" has a zone.
  std::vector<std::string> values;
  std::string origin;  // Error messages quote this: "FILE:LINE" or "--flag".
};

// Where the settings come from. The supervisor keeps this, and reads them again on a reload.
struct ConfigSource {
  std::string file;  // This is empty without --config.
  std::vector<Assignment> flags;
};

// Reads and checks the settings. Flags win over the file. Throws a one-line error that says where the fault is.
// It opens none of the files that the settings name, so the zones have no endpoints until fill_upstream_lists().
[[nodiscard]] Config load_config(const ConfigSource& source);

}  // namespace larder::resolver
