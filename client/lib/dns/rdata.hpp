// This is all that the cache has to know about record data: where names lie in it, and which types have a fixed size.
#pragma once

#include "client/lib/dns/wire.hpp"

namespace larder::dns {

// A record's data is `lead` bytes, then `strings` character strings, then `names` names, and then `tail` bytes.
struct DataLayout {
  static constexpr std::uint8_t kAnyTail = 0xff;

  std::uint8_t lead = 0;
  std::uint8_t strings = 0;
  std::uint8_t names = 0;
  std::uint8_t tail = kAnyTail;
  // Its names are packed when stored and compressed in replies. Only RFC 1035's types may be (RFC 3597 section 4), and
  // a change here is a change of the stored format.
  bool compressible = false;
};

[[nodiscard]] constexpr DataLayout layout_of(Type type) noexcept {
  constexpr std::uint8_t kAny = DataLayout::kAnyTail;
  switch (type) {
    case Type::a: return {4, 0, 0, 0};
    case Type::aaaa: return {16, 0, 0, 0};
    case Type::hinfo: return {0, 2, 0, 0};
    case Type::ns:
    case Type::md:
    case Type::mf:
    case Type::cname:
    case Type::mb:
    case Type::mg:
    case Type::mr:
    case Type::ptr: return {0, 0, 1, 0, true};
    case Type::soa: return {0, 0, 2, 20, true};
    case Type::minfo: return {0, 0, 2, 0, true};
    case Type::mx: return {2, 0, 1, 0, true};
    case Type::dname: return {0, 0, 1, 0};
    case Type::rp: return {0, 0, 2, 0};
    case Type::afsdb:
    case Type::rt:
    case Type::kx: return {2, 0, 1, 0};
    case Type::px: return {2, 0, 2, 0};
    case Type::srv: return {6, 0, 1, 0};
    case Type::naptr: return {4, 3, 1, 0};
    case Type::sig:
    case Type::rrsig: return {18, 0, 1, kAny};
    case Type::nxt:
    case Type::nsec: return {0, 0, 1, kAny};
    case Type::svcb:
    case Type::https: return {2, 0, 1, kAny};
    default: return {};
  }
}

// Returns 4 for A, 16 for AAAA, and 0 for any other type.
[[nodiscard]] constexpr std::size_t address_bytes(Type type) noexcept {
  return type == Type::a ? 4 : type == Type::aaaa ? 16 : 0;
}

// Returns whether only a client that set DO gets these records (RFC 4035 section 3.2.1).
[[nodiscard]] constexpr bool needs_dnssec_ok(Section section, Type type, Type asked) noexcept {
  if (section == Section::answer && (asked == type || asked == Type::any)) return false;
  return type == Type::rrsig || type == Type::nsec || type == Type::nsec3 || type == Type::ds;
}

}  // namespace larder::dns
