#pragma once

#include <cstdint>

namespace larder {

// From the kernel: for seeds.
[[nodiscard]] std::uint64_t random_seed() noexcept;

// A 64-bit linear congruential generator (Knuth's constants), for sampling and rotation. Predictable: never for IDs.
class FastRandom {
 public:
  explicit FastRandom(std::uint64_t seed = random_seed()) noexcept : state_(seed) {}

  std::uint32_t next() noexcept {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<std::uint32_t>(state_ >> 32);
  }

 private:
  std::uint64_t state_;
};

// Maps 32 uniform bits to [0, count) without a division.
[[nodiscard]] constexpr std::uint32_t scale_to(std::uint32_t bits, std::uint32_t count) noexcept {
  return static_cast<std::uint32_t>((std::uint64_t{bits} * count) >> 32);
}

}  // namespace larder
