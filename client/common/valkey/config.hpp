// Holds the addresses, the password and the certificates for connecting to Valkey.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "client/common/net/endpoint.hpp"
#include "client/common/net/stream.hpp"

namespace larder::valkey {

using program::Address;
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;

// The settings as the user gives them.
struct Settings {
  static constexpr Milliseconds kMaxTimeout{2000};

  std::vector<net::Endpoint> servers;  // This is one standalone server, or some of a cluster's nodes.
  std::string password_file;           // If this is empty, $LARDER_VALKEY_PASSWORD is used.
  std::string ca_file;
  std::string cert_file;
  Milliseconds timeout{50};
};

// The settings, with the files that they name read and checked.
struct Config {
  // Throws if a file is unusable or the settings conflict. Requires at least one server.
  explicit Config(Settings from);

  // Returns the first server, whose user and TLS settings apply to every node of a cluster.
  [[nodiscard]] const net::Endpoint& first() const noexcept { return settings.servers.front(); }

  Settings settings;
  std::string password;
  std::optional<net::TlsContext> tls;
};

}  // namespace larder::valkey
