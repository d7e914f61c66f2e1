// These measurements need no timing. They run the server's store in this process, with its default settings, on a
// simulated clock, and so give the same figures on any machine.
#pragma once

#include <string>

#include "bench/workload/workload.hpp"

namespace larder::bench {

// Describes an arena just before its first eviction.
struct FullArena {
  std::uint64_t entries = 0;
  std::uint64_t arena_bytes = 0;
  std::uint64_t payload_bytes = 0;
  std::uint64_t entry_bytes = 0;
  std::uint64_t index_bytes = 0;
};
[[nodiscard]] FullArena fill_until_eviction(Shape shape, std::size_t arena_bytes);

// Holds means over the second half of a run. Each share is a fraction of the whole arena's bytes.
struct ChurnResult {
  Seconds seconds = 0;
  double live_share = 0;  // Unexpired entries take this share.
  double expired_share = 0;
  double index_share = 0;
  double hit_ratio = 0;
};
// Serves the churn workload, with Zipf 0.9 popularity over twenty times as many names as fit.
[[nodiscard]] ChurnResult churn(std::size_t arena_bytes, std::uint32_t queries_a_second, unsigned turnovers);

// Holds totals over the cacheable responses of a file, in which each response follows its 2-byte length.
struct RecordedSizes {
  std::uint64_t entries = 0;
  std::uint64_t wire_bytes = 0;
  std::uint64_t entry_bytes = 0;
};
[[nodiscard]] RecordedSizes encode_recorded(const std::string& path, bool only_recursive);

}  // namespace larder::bench
