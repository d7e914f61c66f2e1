#pragma once

#include <string>
#include <vector>

#include "arena/arena.hpp"

namespace larder::arena {

struct Findings {
  static constexpr std::size_t kMaxExamples = 20;

  std::uint64_t entries = 0;  // This counts the entries that have no fault.
  std::uint64_t faults = 0;
  std::vector<std::string> examples;  // Each of the first faults gets one line.
};

// Checks the invariants that hold after every store of the server, so it works on a live arena and after a crash. It
// checks both superblocks and each shard pointer, and that each entry is whole, unique, reachable and in a segment that
// holds entries.
[[nodiscard]] Findings verify(const Arena& arena);

}  // namespace larder::arena
