#pragma once

#include "arena/arena.hpp"

namespace larder::arena {

// Says how an arena's bytes are used, according to the segment table. The byte counts add up to the arena's size.
struct Usage {
  std::uint64_t entries = 0;  // Some may have expired and await reclaiming.
  std::uint64_t live_bytes = 0;
  std::uint64_t expired_bytes = 0;
  std::uint64_t dead_bytes = 0;  // These belong to replaced, erased or moved entries, and are not yet reclaimed.
  std::uint64_t index_bytes = 0;
  std::uint64_t table_bytes = 0;
  std::uint64_t free_bytes = 0;  // These are the free segments and the unfilled ends of the others.
};

[[nodiscard]] Usage measure_usage(const Arena& arena) noexcept;

}  // namespace larder::arena
