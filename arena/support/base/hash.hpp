#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "arena/support/base/bytes.hpp"

namespace larder {

// Returns the 64-bit XXH3 hash. The file formats use it for keys and checksums, so it must never change.
[[nodiscard]] inline std::uint64_t hash_bytes(Bytes bytes, std::uint64_t seed = 0) noexcept {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace larder
