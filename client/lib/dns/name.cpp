#include "client/lib/dns/name.hpp"

#include <algorithm>

#include "arena/support/base/error.hpp"

namespace larder::dns {
namespace {

bool is_digit(char letter) noexcept { return letter >= '0' && letter <= '9'; }

// Reads what follows a backslash, and moves `position` past it. Returns nothing for a broken \DDD escape. Requires
// position < text.size().
std::optional<std::uint8_t> unescape(std::string_view text, std::size_t& position) noexcept {
  if (!is_digit(text[position])) return text[position++];
  const std::string_view digits = text.substr(position, 3);
  if (digits.size() < 3 || !std::ranges::all_of(digits, is_digit) || digits > "255") return std::nullopt;
  position += 3;
  return (digits[0] - '0') * 100 + (digits[1] - '0') * 10 + (digits[2] - '0');
}

}  // namespace

bool same_name(Bytes a, Bytes b) noexcept {
  return a.size() == b.size() && (same_bytes(a, b) || std::ranges::equal(a, b, {}, lower, lower));
}

bool is_within(Bytes name, Bytes zone) noexcept {
  while (name.size() > zone.size()) name = name.subspan(name[0] + 1U);
  return same_name(name, zone);
}

Bytes leading_name(Bytes bytes) noexcept {
  std::size_t size = 0;
  while (bytes[size] != 0) size += bytes[size] + 1U;
  return bytes.first(size + 1);
}

std::size_t expand_name(Bytes message, std::size_t& position, std::uint8_t* out) noexcept {
  std::size_t size = 0;
  std::size_t next = position;
  for (unsigned jumps = 0; next < message.size();) {
    const std::size_t length = message[next];
    if (length > kMaxLabelBytes) {
      if (length < kPointerBits >> 8 || next + 2 > message.size() || ++jumps > kMaxLabels) return 0;
      const std::size_t target = read16(&message[next]) - kPointerBits;
      if (target >= next || target < kHeaderBytes) return 0;
      if (jumps == 1) position = next + 2;
      next = target;
      continue;
    }
    if (next + length >= message.size() || size + length >= kMaxNameBytes) return 0;
    copy_bytes(out + size, message.subspan(next, length + 1));
    size += length + 1;
    next += length + 1;
    if (length == 0) {
      if (jumps == 0) position = next;
      return size;
    }
  }
  return 0;
}

std::string name_text(Bytes name) {
  std::string text;
  for (; name[0] != 0; name = name.subspan(name[0] + 1U)) {
    for (const std::uint8_t byte : name.subspan(1, name[0])) {
      if (byte <= ' ' || byte >= 0x7f) {
        text += '\\' + std::to_string(1000 + byte).substr(1);
        continue;
      }
      if (std::string_view(".\\\"();@$").find(static_cast<char>(byte)) != std::string_view::npos) text += '\\';
      text += static_cast<char>(byte);
    }
    text += '.';
  }
  return text.empty() ? "." : text;
}

std::string_view ParsedName::parse(std::string_view text) noexcept {
  if (text.empty()) return "it is empty";
  size_ = 0;
  for (std::size_t position = text == "." ? 1 : 0; position < text.size(); ++position) {
    std::uint8_t& length = bytes_[size_++] = 0;
    while (position < text.size() && text[position] != '.') {
      std::optional<std::uint8_t> byte = text[position++];
      if (byte == '\\' && position == text.size()) return "it ends in a backslash";
      if (byte == '\\') byte = unescape(text, position);
      if (!byte) return "a \\DDD escape needs three digits, up to 255";
      if (++length > kMaxLabelBytes) return "a label is longer than 63 bytes";
      bytes_[size_++] = *byte;
    }
    if (length == 0) return "it has an empty label";
    if (size_ >= kMaxNameBytes) return "it is longer than 255 bytes";
  }
  bytes_[size_++] = 0;
  return {};
}

std::string parse_name(std::string_view text) {
  constexpr std::size_t kQuotedBytes = 80;
  ParsedName name;
  const std::string_view fault = name.parse(text);
  if (fault.empty()) return std::string(as_text(name.bytes()));
  const std::string quoted = std::string(text.substr(0, kQuotedBytes)) + (text.size() > kQuotedBytes ? "..." : "");
  throw Error("'" + quoted + "' is not a domain name: " + std::string(fault));
}

}  // namespace larder::dns
