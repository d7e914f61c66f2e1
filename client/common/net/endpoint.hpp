// Parses and prints the address of a server: a DNS upstream, Valkey, or the resolver itself.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "arena/support/daemon/address.hpp"

namespace larder::net {

// These name the protocols in a TLS handshake (RFC 7301), each after its length.
inline constexpr std::string_view kHttp2Alpn = "\2h2";
inline constexpr std::string_view kDnsOverTlsAlpn = "\3dot";

inline constexpr std::string_view kDnsQueryPath = "/dns-query";

// Says where a server is and how to connect to it. Its text form is "[SCHEME://][USER@]ADDR[:PORT][/PATH][#NAME]".
struct Endpoint {
  // The service decides the schemes, the default protocol and the default port. Only Valkey has users.
  // `listener` is for the addresses on which the resolver itself serves DNS, which may be wildcards.
  enum class Service : std::uint8_t { dns, listener, valkey };
  enum class Protocol : std::uint8_t { udp, tcp, tls, https };

  Protocol protocol = Protocol::udp;
  program::Address address;
  std::string tls_name;  // The certificate must be valid for this name, or for the address if this is empty.
  std::string user;      // An empty name stands for Valkey's default user.
  Service service = Service::dns;
  std::string path;  // Only an HTTPS upstream has one.

  bool operator==(const Endpoint&) const = default;
  [[nodiscard]] bool is_encrypted() const noexcept { return protocol == Protocol::tls || protocol == Protocol::https; }
  // Throws if `text` is malformed. An error for Valkey never quotes the part that may be a password.
  [[nodiscard]] static Endpoint parse(std::string_view text, Service service = Service::dns);
  // Returns the text form, without the scheme if that is the service's default.
  [[nodiscard]] std::string text() const;
};

}  // namespace larder::net
