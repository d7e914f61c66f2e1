#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/common/valkey/config.hpp"
#include "client/lib/answers/answer_cache.hpp"
#include "client/resolver/config/networks.hpp"

namespace larder::resolver {

// Where an upstream is, and how to speak to it.
struct Endpoint {
  enum class Protocol : std::uint8_t { udp, tcp, tls };

  Protocol protocol = Protocol::udp;
  Address address;
  std::string tls_name;  // What its certificate must say. If empty, the address.

  // "ADDR[:PORT]", "tcp://ADDR[:PORT]" or "tls://ADDR[:PORT][#NAME]". Throws, quoting the text.
  [[nodiscard]] static Endpoint parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

// What a reload cannot change, since it may take root to set up.
struct StartupConfig {
  std::vector<Address> listen;
  unsigned workers = 0;
  std::string user;
  std::optional<Address> metrics;

  bool operator==(const StartupConfig&) const = default;
};

// Every setting, checked. docs/configuration.md describes them.
struct Config {
  StartupConfig startup;
  std::string directory;
  dns::Settings cache{.policy = {.max_ttl = 24 * 3600, .max_negative_ttl = 3600}};
  bool prefetch = true;

  std::map<std::string, std::vector<Endpoint>> forward;  // By zone, in wire form and lower case.
  std::string tls_ca_file;
  fleet::Settings valkey;  // With no servers, this host is in no fleet.

  Networks allow;
  bool allow_private = true;
  unsigned tcp_connections = 1000;
  Seconds tcp_idle = 10;

  std::vector<std::string> hosts;
  std::vector<std::string> block_lists;
  std::string query_log;
};

// One setting as somebody typed it.
struct Assignment {
  std::string key;
  std::string zone;  // For "forward".
  std::vector<std::string> values;
  std::string origin;  // "FILE:LINE" or "--flag", for messages.
};

// All that is needed to work out the settings again on a reload.
struct ConfigSource {
  std::string file;  // May be empty.
  std::vector<Assignment> flags;
};

// Flags win over the file. Throws one line that says where the fault is.
[[nodiscard]] Config load_config(const ConfigSource& source);

}  // namespace larder::resolver
