// Names in wire form: labels after their lengths, then a zero. All but expand_name() take valid, uncompressed ones.
#pragma once

#include <optional>
#include <string>

#include "client/lib/dns/wire.hpp"

namespace larder::dns {

// ASCII letters only (RFC 4343). No label length is a letter, so a whole name can go through it.
[[nodiscard]] constexpr std::uint8_t lower(std::uint8_t byte) noexcept {
  return static_cast<std::uint8_t>(byte - 'A') < 26 ? byte | 0x20 : byte;
}

// In any letter case.
[[nodiscard]] bool same_name(Bytes a, Bytes b) noexcept;
// Whether `name` is `zone` or lies below it.
[[nodiscard]] bool is_within(Bytes name, Bytes zone) noexcept;
// The name that `bytes` start with.
[[nodiscard]] Bytes leading_name(Bytes bytes) noexcept;

// Copies the possibly compressed name at `position` to `out`, which has room for kMaxNameBytes, and moves `position`
// past it. Returns its size, or 0 if it is malformed.
[[nodiscard]] std::size_t expand_name(Bytes message, std::size_t& position, std::uint8_t* out) noexcept;

// As in a zone file, with the final dot: printable ASCII alone, with \. and \DDD for the rest.
[[nodiscard]] std::string name_text(Bytes name);
// The reverse; the final dot is optional. Throws, naming the fault.
[[nodiscard]] std::string parse_name(std::string_view text);

}  // namespace larder::dns
