// Applies the fleet's purges to this host's arena, and notes them in the cache directory. Both can block for any length
// of time, so they run on a thread of their own, apart from the follower that keeps the host on Valkey.
#pragma once

#include <condition_variable>
#include <mutex>

#include "arena/cache_dir.hpp"
#include "client/common/fleet/shared_state.hpp"

namespace larder::fleet {

class PurgeApplier {
 public:
  // `listener` tells the resolvers on one cache apart.
  PurgeApplier(arena::CacheDir directory, const Address& listener, SharedPurgeState& purge_state, Counters& counters);

  // The purges that the arena had had when this was constructed, according to the note.
  [[nodiscard]] const PurgeSet& applied_at_start() const noexcept { return applied_at_start_; }

  // Queues the purges in `log` that no earlier call had, and `servers` for the note. It never waits for larderd or a
  // file. Call it from one thread, and only once the stamps include `log`.
  void submit(const PurgeSet& log, std::vector<Server> servers);

  // The body of the applier's thread. It starts work at the first submit().
  [[noreturn]] void run();

 private:
  struct Backlog {
    std::vector<Target> targets;
    std::size_t purge_count = 0;  // More than there are targets, if one for everything has replaced them.
    PurgeSet log;                 // The arena has had all of these once the targets are purged.
    std::vector<Server> servers;

    void append(Backlog newer);
  };

  [[nodiscard]] std::optional<Backlog> take_queued(bool must_retry);
  void apply(Backlog& backlog);

  const arena::CacheDir directory_;
  const Address listener_;
  SharedPurgeState& purge_state_;
  Counters& counters_;
  const PurgeSet applied_at_start_;
  PurgeSet submitted_;  // Only submit() uses it.

  std::mutex mutex_;
  std::condition_variable has_queued_;
  std::optional<Backlog> queued_;  // Guarded by mutex_.
};

}  // namespace larder::fleet
