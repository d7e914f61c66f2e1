#pragma once

#include <sys/random.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>

namespace larder {

// Returns random bits from the kernel.
[[nodiscard]] inline std::uint64_t random_seed() noexcept {
  std::uint64_t seed = 0;
  while (getrandom(&seed, sizeof seed, 0) != sizeof seed) {
    if (errno != EINTR) std::abort();  // This fails only before Linux 3.17, or under a seccomp filter.
  }
  return seed;
}

// This is a 64-bit linear congruential generator with Knuth's constants, for sampling and rotation. It is predictable,
// so never use it for DNS message IDs.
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
