// Where Valkey is, and how to get in.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "client/common/net/endpoint.hpp"
#include "client/common/net/stream.hpp"

namespace larder::fleet {

using program::Address;
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;

// Throws if it cannot be read, or is larger than `max_bytes`.
[[nodiscard]] std::string read_small_file(const std::string& path, std::size_t max_bytes);

// The endpoint of a Valkey server.
struct Server : net::Endpoint {
  [[nodiscard]] static Server parse(std::string_view text) { return {Endpoint::parse(text, Service::valkey)}; }
};

struct Settings {
  static constexpr Milliseconds kMaxTimeout{2000};

  std::vector<Server> servers;  // One server, or any of a cluster's nodes.
  std::string password_file;    // If empty, $LARDER_VALKEY_PASSWORD counts.
  std::string ca_file;
  std::string cert_file;
  Milliseconds timeout{50};
};

// The settings, with the files that they name read and checked.
struct ValkeyConfig {
  // Throws if a file will not do, or the settings are at odds. There is at least one server.
  explicit ValkeyConfig(Settings from);

  // The user and the TLS settings hold for every node of a cluster.
  [[nodiscard]] const Server& first() const noexcept { return settings.servers.front(); }

  Settings settings;
  std::string password;
  std::optional<net::TlsContext> tls;
};

}  // namespace larder::fleet
