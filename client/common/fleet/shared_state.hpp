// Defines the fleet's state that the processes of one resolver keep in shared memory. Zeroed memory is the initial
// state.
#pragma once

#include <array>
#include <atomic>
#include <string_view>

#include "client/common/fleet/purge_set.hpp"
#include "client/common/valkey/config.hpp"

namespace larder::fleet {

// Says which purges this host knows of. The follower's and the applier's threads write it, and workers read it on a
// miss.
struct SharedPurgeState {
  // A host that has not read the purge log for this long stops using Valkey, because it may have missed a purge.
  static constexpr std::chrono::seconds kLease{2};

  PurgeVersions purge_versions;
  std::atomic<std::chrono::steady_clock::time_point> lease_expires_at;
  std::atomic<std::size_t> pending_purges;  // This many purges are published but not yet applied to the arena.
  std::atomic<bool> first_attempt_done;     // The first attempt to read and apply the log is over.
  // A reload has replaced this state with a new one. These versions are no longer updated, so they could let purged
  // answers back into the arena.
  std::atomic<bool> superseded;

  [[nodiscard]] bool is_current() const noexcept {
    return !superseded && std::chrono::steady_clock::now() < lease_expires_at.load();
  }
};
static_assert(std::atomic<std::chrono::steady_clock::time_point>::is_always_lock_free,
              "a lock would be private to each process");

// The result of a lookup in Valkey.
enum class LookupResult : std::uint8_t {
  hit,
  miss,
  purged,   // The value had another purge version.
  invalid,  // The value did not pass the checks.
  failed,   // Valkey returned an error, or did not reply in time.
  skipped,  // The circuit breaker was open, or the purge state was out of date.
};
inline constexpr auto kOutcomeNames =
    std::to_array<std::string_view>({"hit", "miss", "purged", "invalid", "failed", "skipped"});

// The fleet's metrics. Each worker has its own set.
struct Counters {
  using Counter = std::atomic<std::uint64_t>;

  std::atomic<bool> connected;  // Every primary is up.
  std::array<Counter, kOutcomeNames.size()> lookups;
  Counter writes;
  Counter failed_writes;
  Counter breaker_trips;

  // Only the worker that runs the follower counts these.
  Counter purges;
  Counter log_repairs;
};

}  // namespace larder::fleet
