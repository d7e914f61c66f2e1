// Makes up names. Each spells a number, so that the upstream can tell what it is asked without a table.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "bench/workload/split_mix.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::bench {

inline constexpr std::size_t kSerialLetters = 8;  // The start of the second label spells the scrambled number.
inline constexpr std::uint64_t kSerialMultiplier = 0x9e3779b97f;
inline constexpr std::uint64_t kSerialInverse = [] {
  std::uint64_t inverse = kSerialMultiplier;
  for (int step = 0; step < 5; ++step) inverse *= 2 - kSerialMultiplier * inverse;  // This is Newton's method.
  return inverse;
}();

// Permutes the 40-bit numbers. Calling it with the inverse multiplier undoes that.
[[nodiscard]] constexpr std::uint64_t scramble(std::uint64_t bits, std::uint64_t multiplier) noexcept {
  constexpr std::uint64_t kMask = (std::uint64_t{1} << 40) - 1;
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 20) * multiplier & kMask;
  return bits ^ bits >> 20;
}
static_assert(scramble(scramble(123456789, kSerialMultiplier), kSerialInverse) == 123456789);

// Requires `count` of at most 8, and room for 8 bytes in any case.
inline std::uint8_t* write_letters(std::uint8_t* out, std::uint64_t bits, std::size_t count) noexcept {
  constexpr std::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyz234567";
  for (std::size_t i = 0; i < 8; ++i) out[i] = kAlphabet[bits >> 5 * i & 31];
  return out + count;
}

// The first two labels of a made-up name.
struct Labels {
  std::size_t host_letters;
  std::size_t domain_letters;

  explicit Labels(SplitMix& random) noexcept
      : host_letters(3 + random.below(6)), domain_letters(kSerialLetters + random.below(9)) {}

  std::uint8_t* write(std::uint64_t number, SplitMix& random, std::uint8_t* out) const noexcept {
    *out++ = static_cast<std::uint8_t>(host_letters);
    out = write_letters(out, random.next(), host_letters);
    *out++ = static_cast<std::uint8_t>(domain_letters);
    out = write_letters(out, scramble(number, kSerialMultiplier), kSerialLetters);
    return write_letters(out, random.next(), domain_letters - kSerialLetters);
  }
};

// Ends a name with a top-level domain and the root.
inline std::uint8_t* write_top_label(SplitMix& random, std::uint8_t* out) noexcept {
  constexpr std::array<std::string_view, 4> kTopLabels = {"\3com", "\3com", "\3net", "\3org"};
  out = copy_bytes(out, text_bytes(kTopLabels[random.below(kTopLabels.size())]));
  *out++ = 0;
  return out;
}

// Returns the number that a name would spell if it were a made-up one. The caller must check that it is.
[[nodiscard]] inline std::optional<std::uint64_t> spelled_number(Bytes name) noexcept {
  if (name.empty() || name.size() < name[0] + 2 + kSerialLetters) return std::nullopt;
  std::uint64_t serial = 0;
  for (std::size_t i = 0; i < kSerialLetters; ++i) {
    const std::uint8_t letter = dns::lower(name[name[0] + 2 + i]);
    serial |= static_cast<std::uint64_t>((letter >= 'a' ? letter - 'a' : letter - '2' + 26) & 31) << 5 * i;
  }
  return scramble(serial, kSerialInverse);
}

}  // namespace larder::bench
