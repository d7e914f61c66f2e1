// A client subnet (RFC 7871) is the part of a client's address that is sent upstream, so that the answer can suit its
// place.
#pragma once

#include <array>
#include <optional>

#include "client/lib/dns/wire.hpp"

namespace larder::dns {

struct Subnet {
  enum class Family : std::uint8_t { ipv4 = 1, ipv6 = 2 };

  Family family = Family::ipv4;
  std::uint8_t length = 0;
  std::array<std::uint8_t, 16> address{};  // Its bits past `length` are zero.

  // Returns the subnet of the first `length` bits of an address of 4 or 16 bytes.
  [[nodiscard]] static Subnet of(Bytes ip, unsigned length) noexcept;
  // Shortens the subnet. One that is already short enough stays as it is.
  [[nodiscard]] Subnet cut_to(unsigned new_length) const noexcept;
  [[nodiscard]] bool contains(const Subnet& other) const noexcept {
    // Most calls end at the first byte, which is far cheaper than cutting the subnet.
    return (length < 8 || address[0] == other.address[0]) && other.cut_to(length) == *this;
  }
  [[nodiscard]] unsigned max_length() const noexcept { return family == Family::ipv4 ? 32 : 128; }
  [[nodiscard]] Bytes significant_bytes() const noexcept { return {address.data(), (length + 7U) / 8}; }
  bool operator==(const Subnet&) const = default;

  // In keys and scope lists, a subnet is its family, its length and its significant bytes. write() writes that form,
  // and take() removes it from the front of `bytes`.
  static constexpr std::size_t kMaxBytes = 18;
  std::uint8_t* write(std::uint8_t* to) const noexcept;
  [[nodiscard]] static std::optional<Subnet> take(Bytes& bytes) noexcept;
};

struct SubnetOption {
  static constexpr std::size_t kMaxBytes = 24;

  Subnet source;
  std::uint8_t scope = 0;

  // Parses the option's data. Returns nothing if the family is unknown, or the address is not as long as the option
  // says.
  [[nodiscard]] static std::optional<SubnetOption> parse(Bytes data) noexcept;
  // size() and write() are for the whole option, with its code and length.
  [[nodiscard]] std::size_t size() const noexcept { return 8 + source.significant_bytes().size(); }
  std::uint8_t* write(std::uint8_t* to) const noexcept;
};

}  // namespace larder::dns
