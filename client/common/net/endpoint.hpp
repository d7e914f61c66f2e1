// Parses and prints the address of a server that larder connects to: a DNS upstream, or Valkey.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "arena/support/daemon/address.hpp"

namespace larder::net {

// Says where a server is and how to connect to it. Its text form is "[SCHEME://][USER@]ADDR[:PORT][#NAME]".
struct Endpoint {
  // The service decides the schemes, the default protocol and the default port. Only Valkey has users.
  enum class Service : std::uint8_t { dns, valkey };
  enum class Protocol : std::uint8_t { udp, tcp, tls };

  Protocol protocol = Protocol::udp;
  program::Address address;
  std::string tls_name;  // The certificate must be valid for this name, or for the address if this is empty.
  std::string user;      // An empty name stands for Valkey's default user.
  Service service = Service::dns;

  // Throws if `text` is malformed. An error for Valkey never quotes the part that may be a password.
  [[nodiscard]] static Endpoint parse(std::string_view text, Service service = Service::dns);
  // Returns the text form, without the scheme if that is the service's default.
  [[nodiscard]] std::string text() const;
};

}  // namespace larder::net
