// These are the types for raw bytes, and the functions that load, copy and compare them.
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

// Returns the end of the copy. Unlike memcpy, it accepts the null pointer of an empty span.
inline std::uint8_t* copy_bytes(std::uint8_t* to, Bytes from) noexcept {
  std::size_t size = from.size();
  // This hides the size from GCC. If GCC knew a bound on it, it would use "rep movs", which is several times slower for
  // short copies.
  if (!__builtin_constant_p(size)) asm("" : "+r"(size));
  if (size != 0) std::memcpy(to, from.data(), size);
  return to + from.size();
}

// Does what copy_bytes() does, but inline. On the hit path, a call to memcpy costs more than the short copy itself.
inline std::uint8_t* copy_in_chunks(std::uint8_t* to, Bytes from) noexcept {
  const std::size_t size = from.size();
  const auto copy = [&]<std::size_t kChunk>(std::integral_constant<std::size_t, kChunk>) {
    for (std::size_t done = 0; done + kChunk < size; done += kChunk) std::memcpy(to + done, from.data() + done, kChunk);
    std::memcpy(to + size - kChunk, from.data() + size - kChunk, kChunk);
  };
  if (size >= 16 && size <= 48) {
    // Three overlapping copies cover the commonest sizes without a loop, whose end the CPU would mispredict.
    std::memcpy(to, from.data(), 16);
    std::memcpy(to + size / 2 - 8, from.data() + size / 2 - 8, 16);
    std::memcpy(to + size - 16, from.data() + size - 16, 16);
  } else if (size >= 16) {
    copy(std::integral_constant<std::size_t, 16>{});
  } else if (size >= 4) {
    copy(std::integral_constant<std::size_t, 4>{});
  } else if (size != 0) {
    to[0] = from[0];
    to[size / 2] = from[size / 2];
    to[size - 1] = from[size - 1];
  }
  return to + size;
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

// Does what same_bytes() does, but inline for the usual sizes of a key.
[[nodiscard]] inline bool same_in_chunks(Bytes a, Bytes b) noexcept {
  const std::size_t size = a.size();
  if (size != b.size() || size < 16 || size > 48) return same_bytes(a, b);
  const auto differ = [&](std::size_t at) {
    const auto word = [&](Bytes bytes, std::size_t more) { return load_unaligned<std::uint64_t>(&bytes[at + more]); };
    return (word(a, 0) ^ word(b, 0)) | (word(a, 8) ^ word(b, 8));
  };
  return (differ(0) | differ(size / 2 - 8) | differ(size - 16)) == 0;
}

// Requires that `unit` is a power of two.
[[nodiscard]] constexpr std::size_t round_up(std::size_t value, std::size_t unit) noexcept {
  return (value + unit - 1) & ~(unit - 1);
}

}  // namespace larder
