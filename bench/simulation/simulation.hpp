// Measurements that need no timing. They run the server's store in this process, with its default settings, on a
// simulated clock, and so give the same figures on any machine.
#pragma once

#include <string>

#include "bench/workload/workload.hpp"

namespace larder::bench {

// An arena just before its first eviction.
struct FullArena {
  std::uint64_t entries = 0;
  std::uint64_t arena_bytes = 0;
  std::uint64_t payload_bytes = 0;
  std::uint64_t entry_bytes = 0;
  std::uint64_t index_bytes = 0;
};
[[nodiscard]] FullArena fill_until_eviction(Shape shape, std::size_t arena_bytes);

// Means over the second half of a run. The shares are of the whole arena.
struct Churned {
  Seconds seconds = 0;
  double live_share = 0;  // The entries of unexpired entries.
  double expired_share = 0;
  double index_share = 0;
  double hit_ratio = 0;
};
// Serves the churn workload, Zipf 0.9 over twenty times the names that fit.
[[nodiscard]] Churned churn(std::size_t arena_bytes, std::uint32_t queries_a_second, unsigned turnovers);

// The cacheable responses of a file that has each after a 2-byte length.
struct Recorded {
  std::uint64_t entries = 0;
  std::uint64_t wire_bytes = 0;
  std::uint64_t entry_bytes = 0;
};
[[nodiscard]] Recorded encode_recorded(const std::string& path, bool only_recursive);

}  // namespace larder::bench
