// Applies the fleet's purges to this host's arena, and records them in the cache directory. Both steps can block for
// any length of time, so they have their own thread and cannot delay the follower, which renews the lease.
#pragma once

#include <condition_variable>
#include <mutex>

#include "arena/cache_dir.hpp"
#include "client/common/fleet/shared_state.hpp"

namespace larder::fleet {

class PurgeApplier {
 public:
  // `listener` distinguishes this resolver from others on the same cache.
  PurgeApplier(arena::CacheDir directory, const program::Address& listener, SharedPurgeState& purge_state,
               Counters& counters);

  // Returns the purges that the cache directory recorded as applied when this object was constructed.
  [[nodiscard]] const PurgeSet& applied_at_start() const noexcept { return applied_at_start_; }

  // Queues the purges in `log` that no earlier call included, and `servers` to be saved. It never waits for larderd or
  // a file. Requires that one thread makes all calls, and that the purge versions already include `log`.
  void submit(const PurgeSet& log, std::vector<net::Endpoint> servers);

  // Runs the applier's thread, which is idle until the first submit().
  [[noreturn]] void run();

 private:
  struct Backlog {
    std::vector<Target> targets;
    std::size_t purge_count = 0;  // This exceeds targets.size() if a purge of everything has replaced the targets.
    PurgeSet log;                 // Once the targets are purged, all of these lines count as applied.
    std::vector<net::Endpoint> servers;

    void append(Backlog newer);
  };

  [[nodiscard]] std::optional<Backlog> take_queued(bool must_retry);
  void apply(Backlog& backlog);

  const arena::CacheDir directory_;
  const program::Address listener_;
  SharedPurgeState& purge_state_;
  Counters& counters_;
  const PurgeSet applied_at_start_;
  PurgeSet submitted_;  // Only submit() uses it.

  std::mutex mutex_;
  std::condition_variable has_queued_;
  std::optional<Backlog> queued_;  // mutex_ guards this.
};

}  // namespace larder::fleet
