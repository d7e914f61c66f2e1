#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "client/lib/dns/name.hpp"

namespace larder::resolver {

// Returns whether a label of a host name in lower case may have this byte.
[[nodiscard]] constexpr bool is_host_letter(std::uint8_t byte) noexcept {
  return (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' || byte == '_';
}

// A name in wire form and lower case, held without an allocation.
class LowerName {
 public:
  explicit LowerName(Bytes name) noexcept : size_(name.size()) {
    std::ranges::transform(name, bytes_.begin(), dns::lower);
  }

  // Parses a host name: labels of letters, digits, - and _, with or without a final dot. Returns nothing for other
  // text.
  [[nodiscard]] static std::optional<LowerName> of_host(std::string_view text) noexcept {
    if (text.ends_with('.')) text.remove_suffix(1);
    if (text.size() + 2 > dns::kMaxNameBytes) return std::nullopt;
    LowerName name({});
    std::size_t label = 0;
    for (std::size_t i = 0; i <= text.size(); ++i) {
      if (i < text.size() && text[i] != '.') {
        name.bytes_[i + 1] = dns::lower(text[i]);
        if (!is_host_letter(name.bytes_[i + 1])) return std::nullopt;
        continue;
      }
      if (i == label || i - label > dns::kMaxLabelBytes) return std::nullopt;
      name.bytes_[label] = static_cast<std::uint8_t>(i - label);
      label = i + 1;
    }
    name.bytes_[label] = 0;
    name.size_ = label + 1;
    return name;
  }

  [[nodiscard]] Bytes bytes() const noexcept { return {bytes_.data(), size_}; }
  [[nodiscard]] std::string_view view() const noexcept { return as_text(bytes()); }

 private:
  std::size_t size_;
  std::array<std::uint8_t, dns::kMaxNameBytes> bytes_;
};

// Returns `name` without its first label. Requires that it is not the root.
[[nodiscard]] inline Bytes parent_of(Bytes name) noexcept { return name.subspan(name[0] + 1U); }

}  // namespace larder::resolver
