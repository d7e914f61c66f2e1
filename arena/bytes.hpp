#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace larder {

static_assert(std::endian::native == std::endian::little, "arenas, rings and snapshots are little-endian");

using Bytes = std::span<const std::uint8_t>;
using MutableBytes = std::span<std::uint8_t>;

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr std::size_t kGiB = 1024 * kMiB;
inline constexpr std::size_t kCacheLineBytes = 64;

template <typename T>
[[nodiscard]] T load_unaligned(const std::uint8_t* from) noexcept {
  static_assert(std::is_trivially_copyable_v<T>);
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void store_unaligned(std::uint8_t* to, const T& value) noexcept {
  static_assert(std::is_trivially_copyable_v<T>);
  std::memcpy(to, &value, sizeof value);
}

// Returns the end of the copy. Unlike memcpy, it takes an empty span's null pointer.
inline std::uint8_t* copy_bytes(std::uint8_t* to, Bytes from) noexcept {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
  return to + from.size();
}

template <typename T>
[[nodiscard]] Bytes object_bytes(const T& value) noexcept {
  static_assert(std::has_unique_object_representations_v<T>, "padding would leak or vary");
  return {reinterpret_cast<const std::uint8_t*>(&value), sizeof value};
}

[[nodiscard]] inline Bytes text_bytes(std::string_view text) noexcept {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

[[nodiscard]] inline std::string_view as_text(Bytes bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

[[nodiscard]] inline bool same_bytes(Bytes a, Bytes b) noexcept { return as_text(a) == as_text(b); }

// `unit` is a power of two.
[[nodiscard]] constexpr std::size_t round_up(std::size_t value, std::size_t unit) noexcept {
  return (value + unit - 1) & ~(unit - 1);
}

}  // namespace larder
