// These simulations put larder's eviction and renewals through patterns of traffic. Each entry has 120 bytes, about
// as in the reference workload, and a number as its key.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "arena/format.hpp"

namespace larder::bench {

// Returns the names of the patterns that compare_policies() takes.
[[nodiscard]] std::vector<std::string> pattern_names();

// Holds hit ratios over the last two thirds of a run. The models hold as many entries as the full arena did.
struct Comparison {
  std::uint64_t entries = 0;
  double lru = 0;
  double s3_fifo = 0;
  double unbounded = 0;
  arena::HitRatios larder{};     // These are from arenas of kEstimatedSizes times the size.
  arena::HitRatios estimated{};  // These are the means of what the middle one of those estimated.
};
[[nodiscard]] Comparison compare_policies(std::string_view name, std::size_t arena_bytes);

// Fills the arena with names that have had one hit, and then asks for a new set of this share of its room, in turn.
// Returns the hit ratio of each pass.
[[nodiscard]] std::vector<double> learn_new_set(std::size_t arena_bytes, double share, unsigned passes);

// Returns how much of a hot set is left after a flood of ten arenas of new names. The set takes a quarter of the arena,
// and nobody asks for it during the flood. Each of the flood's names is asked `times` times, `delay` arenas apart.
[[nodiscard]] double survive_flood(std::size_t arena_bytes, unsigned times, double delay);

// Holds shares of the queries, over the last two thirds of a run.
struct Waits {
  double waits = 0;
  double upstream_queries = 0;
  Seconds silent_after = 0;  // This is how long renewals go on once the queries stop.
};
// Serves Zipf 0.9 over `names` with room for all, TTLs of 10, 10, 20 and 3,600 s, and this budget for renewals.
[[nodiscard]] Waits count_waits(std::uint64_t names, std::uint32_t queries_a_second, Seconds seconds,
                                std::uint32_t budget);

}  // namespace larder::bench
