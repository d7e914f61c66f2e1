// A caller's own value lies under the key: 0x00, 0x02, the space's name after its length, and the caller's key.
// No DNS key starts with a zero byte, so no lookup of an answer can find it.
#pragma once

#include <array>
#include <optional>

#include "arena/entry.hpp"

namespace larder::cache {

class ValueKey {
 public:
  static constexpr std::size_t kMaxSpaceBytes = 64;
  static constexpr std::size_t kMaxKeyBytes = 440;
  static constexpr std::string_view kPrefix{"\0\2", 2};

  struct Parts {
    std::string_view space;
    Bytes key;
  };

  // Returns nothing if the space's name is empty, or either part is too long.
  [[nodiscard]] static std::optional<ValueKey> of(std::string_view space, Bytes key) noexcept {
    if (space.empty() || space.size() > kMaxSpaceBytes || key.size() > kMaxKeyBytes) return std::nullopt;
    ValueKey result;
    std::uint8_t* to = copy_bytes(result.bytes_.data(), text_bytes(kPrefix));
    *to++ = static_cast<std::uint8_t>(space.size());
    result.size_ = copy_bytes(copy_bytes(to, text_bytes(space)), key) - result.bytes_.data();
    return result;
  }

  // The views point into `stored`. Returns nothing if it is not the key of a value.
  [[nodiscard]] static std::optional<Parts> parse(Bytes stored) noexcept {
    if (!as_text(stored).starts_with(kPrefix)) return std::nullopt;
    const Bytes rest = stored.subspan(kPrefix.size());
    if (rest.empty() || rest[0] == 0 || rest[0] >= rest.size()) return std::nullopt;
    return Parts{as_text(rest.subspan(1, rest[0])), rest.subspan(1U + rest[0])};
  }

  // Requires that this key is a space's name alone. Returns the range of all the keys in that space.
  [[nodiscard]] arena::KeyRange space_range() const {
    const std::string prefix(as_text(bytes()));
    return {prefix, prefix + std::string(kMaxKeyBytes + 1, '\xff')};
  }

  [[nodiscard]] Bytes bytes() const noexcept { return {bytes_.data(), size_}; }

 private:
  static_assert(kPrefix.size() + 1 + kMaxSpaceBytes + kMaxKeyBytes < arena::kMaxKeyBytes);

  std::size_t size_ = 0;
  std::array<std::uint8_t, arena::kMaxKeyBytes> bytes_;
};

}  // namespace larder::cache
