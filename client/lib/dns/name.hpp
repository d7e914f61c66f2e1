// A name in wire form is labels, each after its length, and then a zero. Except for expand_name(), these functions
// require names that are valid and not compressed.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "client/lib/dns/wire.hpp"

namespace larder::dns {

// Changes only ASCII letters (RFC 4343). No label's length byte is a letter, so a whole name can go through it.
[[nodiscard]] constexpr std::uint8_t lower(std::uint8_t byte) noexcept {
  return static_cast<std::uint8_t>(byte - 'A') < 26 ? byte | 0x20 : byte;
}

// Compares without regard to letter case.
[[nodiscard]] bool same_name(Bytes a, Bytes b) noexcept;
// Returns whether `name` is `zone` or lies below it.
[[nodiscard]] bool is_within(Bytes name, Bytes zone) noexcept;
// Returns the name that `bytes` start with.
[[nodiscard]] Bytes leading_name(Bytes bytes) noexcept;

// Copies the possibly compressed name at `position` to `out`, which has room for kMaxNameBytes, and moves `position`
// past it. Returns its size, or 0 if it is malformed.
[[nodiscard]] std::size_t expand_name(Bytes message, std::size_t& position, std::uint8_t* out) noexcept;

// Writes a name as a zone file would, with the final dot. The text is printable ASCII, with \. and \DDD for other
// bytes.
[[nodiscard]] std::string name_text(Bytes name);
// Does the reverse of name_text(), with the final dot optional. Throws an error that names the fault.
[[nodiscard]] std::string parse_name(std::string_view text);

// Does what parse_name() does, without allocating or throwing.
class ParsedName {
 public:
  // Returns what is wrong with the text, which is empty if it is a name.
  [[nodiscard]] std::string_view parse(std::string_view text) noexcept;
  [[nodiscard]] Bytes bytes() const noexcept { return {bytes_.data(), size_}; }

 private:
  std::size_t size_ = 0;
  std::array<std::uint8_t, kMaxNameBytes + 1 + kMaxLabelBytes> bytes_;  // The length is checked after each label.
};

}  // namespace larder::dns
