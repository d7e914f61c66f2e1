#include "client/lib/dns/name.hpp"

#include <algorithm>

#include "arena/support/base/error.hpp"

namespace larder::dns {
namespace {

Error bad_name(std::string_view text, std::string_view fault) {
  constexpr std::size_t kQuotedBytes = 80;
  const std::string quoted = std::string(text.substr(0, kQuotedBytes)) + (text.size() > kQuotedBytes ? "..." : "");
  return Error{"'" + quoted + "' is not a domain name: " + std::string(fault)};
}

// Reads what follows a backslash, and moves `position` past it.
char unescape(std::string_view text, std::size_t& position) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  if (position == text.size()) throw bad_name(text, "it ends in a backslash");
  if (!is_digit(text[position])) return text[position++];
  const std::string digits(text.substr(position, 3));
  if (digits.size() < 3 || !std::ranges::all_of(digits, is_digit) || digits > "255") {
    throw bad_name(text, "a \\DDD escape needs three digits, up to 255");
  }
  position += 3;
  return static_cast<char>(std::stoi(digits));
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

std::string parse_name(std::string_view text) {
  if (text.empty()) throw bad_name(text, "it is empty");
  std::string name;
  for (std::size_t position = text == "." ? 1 : 0; position < text.size(); ++position) {
    std::string label;
    while (position < text.size() && text[position] != '.') {
      const char letter = text[position++];
      label += letter == '\\' ? unescape(text, position) : letter;
      if (label.size() > kMaxLabelBytes) throw bad_name(text, "a label is longer than 63 bytes");
    }
    if (label.empty()) throw bad_name(text, "it has an empty label");
    name += static_cast<char>(label.size()) + label;
    if (name.size() >= kMaxNameBytes) throw bad_name(text, "it is longer than 255 bytes");
  }
  return name + '\0';
}

}  // namespace larder::dns
