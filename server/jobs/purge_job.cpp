#include "server/jobs/purge_job.hpp"

#include "arena/support/base/error.hpp"

namespace larder::server {

Job::State LogPurgeJob::step(Time /*now*/) {
  if (snapshotter_ == nullptr || ranges_.empty()) return State::done;
  if (!std::exchange(is_logged_, true)) snapshotter_->log_purge(ranges_);
  try {
    return snapshotter_->purges_are_saved() ? State::done : State::waiting;
  } catch (const Error& error) {
    throw Error(std::string("the entries are purged, but the snapshot may bring them back: ") + error.what());
  }
}

PurgeJob::PurgeJob(Cache& cache, Snapshotter* snapshotter, arena::KeyRange range)
    : cache_(cache), range_(std::move(range)), logging_(snapshotter, {range_}) {
  cache_.begin_purge(range_);
}

Job::State PurgeJob::step(Time now) {
  Store& store = cache_.store();
  const auto erase = [&](std::uint32_t shard) { erased_ += store.erase_range(shard, range_, now); };
  return cursor_.advance(store.arena().geometry().shard_count(), erase) ? logging_.step(now) : State::working;
}

}  // namespace larder::server
