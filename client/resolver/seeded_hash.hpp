#pragma once

#include "arena/support/base/hash.hpp"
#include "arena/support/base/random.hpp"

namespace larder::resolver {

// Hashes the string keys of a table. The seed is random, so that clients cannot choose keys that collide.
struct SeededHash {
  using is_transparent = void;

  std::uint64_t seed = random_seed();
  std::size_t operator()(std::string_view key) const noexcept { return hash_bytes(text_bytes(key), seed); }
};

}  // namespace larder::resolver
