// Walks a part of the arena, so that `stats` and `top` are quick on a large one.
#pragma once

#include <chrono>
#include <cmath>

#include "arena/scan/walk.hpp"

namespace larder::cli {

// Says how much of the arena a walk saw. Keys fall into shards at random, so any few shards are a fair sample.
struct Coverage {
  std::uint32_t shards_read = 0;
  std::uint32_t shard_count = 1;

  [[nodiscard]] bool is_whole() const noexcept { return shards_read == shard_count; }
  [[nodiscard]] double share() const noexcept { return static_cast<double>(shards_read) / shard_count; }
  // Scales a count in the sample to an estimate for the whole arena.
  [[nodiscard]] std::uint64_t scale(std::uint64_t count) const noexcept {
    return is_whole() ? count : std::llround(static_cast<double>(count) / share());
  }
};

// A walk reads whole shards until it has seen `entries`, and goes on after that only until `deadline`.
struct WalkLimit {
  std::uint64_t entries = UINT64_MAX;
  std::chrono::steady_clock::time_point deadline;

  // Returns a limit that covers all of a small arena however slow the host is, and as much of a large one as there is
  // time for.
  [[nodiscard]] static WalkLimit until(std::chrono::steady_clock::time_point time) noexcept { return {500'000, time}; }
};

template <typename Visitor>
Coverage walk(const arena::Arena& arena, const WalkLimit& limit, const Visitor& visitor,
              std::uint32_t first_shard = 0) {
  arena::Walker walker(arena);
  Coverage coverage{0, arena.geometry().shard_count()};
  for (std::uint64_t seen = 0; !coverage.is_whole(); ++coverage.shards_read) {
    if (seen >= limit.entries && std::chrono::steady_clock::now() >= limit.deadline) break;
    const auto visits = walker.read((first_shard + coverage.shards_read) % coverage.shard_count);
    for (const arena::Walker::Visit& visit : visits) visitor(visit);
    seen += visits.size();
  }
  return coverage;
}

}  // namespace larder::cli
