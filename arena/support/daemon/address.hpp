#pragma once

#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/fd.hpp"

namespace larder::program {

// An IPv4 or IPv6 address and a port, in the form that socket calls read and write.
class Address {
 public:
  static constexpr socklen_t kCapacity = sizeof(sockaddr_in6);

  // Parses "192.0.2.1:53", "[::1]:53", "[fe80::1%eth0]:53", "localhost:53", or ":53" for every IPv4 address. The port
  // may be left out if there is a default. No name is ever looked up, and the interface need not exist yet. Throws an
  // error that quotes malformed text.
  [[nodiscard]] static Address parse(std::string_view text, std::optional<std::uint16_t> default_port = std::nullopt);

  // Both require an IP address of 4 or 16 bytes. An IPv4 address that is mapped into IPv6 gives the IPv4 address. The
  // second is for the hit path, where a copy of a new object would stall, and it leaves any interface's name as it is.
  [[nodiscard]] static Address of(Bytes ip, std::uint16_t port) noexcept {
    Address address;
    address.assign(ip, port);
    return address;
  }
  void assign(Bytes ip, std::uint16_t port) noexcept {
    if (ip.size() == sizeof(in6_addr)) {
      storage_.v6 = {AF_INET6, htons(port), 0, load_unaligned<in6_addr>(ip.data())};
      if (!IN6_IS_ADDR_V4MAPPED(&storage_.v6.sin6_addr)) return;
    }
    storage_.v4 = {AF_INET, htons(port), load_unaligned<in_addr>(ip.last(sizeof(in_addr)).data())};
  }

  [[nodiscard]] sockaddr* data() noexcept { return &storage_.any; }
  [[nodiscard]] const sockaddr* data() const noexcept { return &storage_.any; }
  [[nodiscard]] socklen_t size() const noexcept { return is_v6() ? sizeof storage_.v6 : sizeof storage_.v4; }
  [[nodiscard]] int family() const noexcept { return storage_.any.sa_family; }
  [[nodiscard]] bool is_v6() const noexcept { return family() == AF_INET6; }
  [[nodiscard]] std::uint16_t port() const noexcept { return ntohs(storage_.v4.sin_port); }
  // Returns the 4 or 16 bytes of the IP address.
  [[nodiscard]] Bytes ip() const noexcept {
    return is_v6() ? Bytes(storage_.v6.sin6_addr.s6_addr) : object_bytes(storage_.v4.sin_addr.s_addr);
  }
  // Returns true for 0.0.0.0 and ::.
  [[nodiscard]] bool is_wildcard() const noexcept {
    return std::ranges::all_of(ip(), [](std::uint8_t byte) { return byte == 0; });
  }
  // Returns whether a socket that is bound to this IP address also has the other one, if the host does.
  [[nodiscard]] bool covers(const Address& other) const noexcept {
    if (family() != other.family()) return false;
    return (is_v6() ? same_bytes(ip(), other.ip())
                    : storage_.v4.sin_addr.s_addr == other.storage_.v4.sin_addr.s_addr) ||
           is_wildcard();
  }
  [[nodiscard]] std::string ip_text() const;
  // Returns "%eth0" or "%2" for an address that is tied to an interface, and otherwise "".
  [[nodiscard]] std::string scope_text() const;
  [[nodiscard]] std::string text() const;

  // Returns the address to give to connect() or bind() now. An interface gets a new index each time that it is made,
  // so this looks its name up again. Throws if there is no such interface.
  [[nodiscard]] Address on_current_interface() const;

  bool operator==(const Address& other) const noexcept {
    return port() == other.port() && same_bytes(ip(), other.ip()) && interface_ == other.interface_ &&
           (!is_v6() || interface_[0] != 0 || storage_.v6.sin6_scope_id == other.storage_.v6.sin6_scope_id);
  }

 private:
  [[nodiscard]] bool parse_v6(const std::string& host);

  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
  } storage_{};
  std::array<char, IF_NAMESIZE> interface_{};  // This is the name after a link-local address's "%", if any.
};

// Returns a non-blocking listening socket, or throws an error that suggests a remedy.
[[nodiscard]] Fd listen_tcp(const Address& given);

}  // namespace larder::program
