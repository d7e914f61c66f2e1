#include "arena/random.hpp"

#include <sys/random.h>

#include <cerrno>
#include <cstdlib>

namespace larder {

std::uint64_t random_seed() noexcept {
  std::uint64_t seed = 0;
  while (getrandom(&seed, sizeof seed, 0) != sizeof seed) {
    if (errno != EINTR) std::abort();  // Only a kernel before 3.17, or a filter that forbids the call.
  }
  return seed;
}

}  // namespace larder
