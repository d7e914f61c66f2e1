#pragma once

#include <string>
#include <vector>

#include "arena/arena.hpp"

namespace larder::arena {

struct Findings {
  static constexpr std::size_t kMaxExamples = 20;

  std::uint64_t entries = 0;  // The sound ones.
  std::uint64_t faults = 0;
  std::vector<std::string> examples;  // One line for each of the first faults.
};

// Checks what must hold after every store of the server, so it works on a live arena and after a crash: both
// identities, each shard's place, and that each entry is whole, unique, reachable and in a segment that holds entries.
[[nodiscard]] Findings verify(const Arena& arena);

}  // namespace larder::arena
