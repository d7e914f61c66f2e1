#include "server/purge_job.hpp"

#include "arena/error.hpp"

namespace larder::server {

PurgeJob::PurgeJob(Cache& cache, Snapshotter* snapshotter, arena::KeyRange range)
    : cache_(cache), snapshotter_(snapshotter), range_(std::move(range)) {
  cache_.fence(range_);
}

Job::State PurgeJob::step(Time now) {
  Store& store = cache_.store();
  const auto erase = [&](std::uint32_t shard) { erased_ += store.erase_range(shard, range_, now); };
  if (!cursor_.advance(store.arena().geometry().shard_count(), erase)) return State::working;
  try {
    // Only now, so that any snapshot that starts after the note is free of the range.
    if (snapshotter_ != nullptr) snapshotter_->note_purge(range_);
  } catch (const Error& error) {
    throw Error("purged " + std::to_string(erased_) +
                " entries, but the snapshot may bring them back: " + error.what());
  }
  return State::done;
}

}  // namespace larder::server
