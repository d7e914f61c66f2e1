#pragma once

#include <cstdint>

namespace larder::bench {

// Implements SplitMix64. Unlike FastRandom, it gives unrelated streams from neighbouring seeds.
class SplitMix {
 public:
  explicit SplitMix(std::uint64_t seed) noexcept : state_(mix(seed)) {}

  std::uint64_t next() noexcept { return mix(state_ += 0x9e3779b97f4a7c15U); }
  std::uint64_t below(std::uint64_t count) noexcept {
    return static_cast<std::uint64_t>((static_cast<__uint128_t>(next()) * count) >> 64);
  }
  // Returns a number in [0, 1).
  double fraction() noexcept { return static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  static constexpr std::uint64_t mix(std::uint64_t bits) noexcept {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
  }

  std::uint64_t state_;
};

}  // namespace larder::bench
