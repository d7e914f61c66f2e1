// What the processes of one resolver share about the fleet. Zeroed memory is the state at start.
#pragma once

#include <array>
#include <atomic>
#include <string_view>

#include "client/common/fleet/purge_set.hpp"
#include "client/common/valkey/config.hpp"

namespace larder::fleet {

// The follower writes it, and every worker reads it on a miss.
struct SharedPurgeState {
  // A host that has not read the purge log for this long stays off Valkey: it could not tell what has been purged.
  static constexpr std::chrono::seconds kLease{2};

  PurgeVersions purge_versions;
  std::atomic<Clock::time_point> good_until;
  std::atomic<std::size_t> pending_purges;  // In the stamps, and not yet applied to the arena.
  std::atomic<bool> has_tried;              // The first attempt to read and apply the log is over.
  // A reload has made another. Its follower may purge the arena of answers that these stamps would let back in.
  std::atomic<bool> superseded;

  [[nodiscard]] bool is_current() const noexcept { return !superseded && Clock::now() < good_until.load(); }
};
static_assert(std::atomic<Clock::time_point>::is_always_lock_free, "a lock would be private to each process");

// What came of a local miss.
enum class Outcome : std::uint8_t {
  hit,
  miss,
  purged,   // There was a value, with another stamp.
  invalid,  // There was a value, and it did not pass the checks.
  failed,   // An error, or no reply in time.
  skipped,  // The breaker was open, or the bulletin out of date.
};
inline constexpr auto kOutcomeNames =
    std::to_array<std::string_view>({"hit", "miss", "purged", "invalid", "failed", "skipped"});

// One for each worker.
struct Counters {
  using Counter = std::atomic<std::uint64_t>;

  std::atomic<bool> connected;  // No primary's breaker is open.
  std::array<Counter, kOutcomeNames.size()> lookups;
  Counter writes;
  Counter failed_writes;
  Counter breaker_trips;

  // In the worker that runs the follower.
  Counter purges;
  Counter log_repairs;
};

}  // namespace larder::fleet
