#pragma once

#include "server/jobs/job.hpp"
#include "server/jobs/snapshotter.hpp"
#include "server/store/cache.hpp"

namespace larder::server {

// Adds ranges of keys to the purge log, so that the snapshot cannot restore them. The job ends once the log is on disk.
class LogPurgeJob : public Job {
 public:
  // `snapshotter` may be null. Requires that the ranges' entries are gone from the arena before the first step, so that
  // no later snapshot has them.
  LogPurgeJob(Snapshotter* snapshotter, std::vector<arena::KeyRange> ranges)
      : snapshotter_(snapshotter), ranges_(std::move(ranges)) {}

  State step(Time now) override;

 private:
  Snapshotter* snapshotter_;
  std::vector<arena::KeyRange> ranges_;
  bool is_logged_ = false;
};

// Erases a range of keys in one walk of the index, and makes sure that neither an insert in flight nor the snapshot
// brings them back.
class PurgeJob : public Job {
 public:
  // `snapshotter` may be null.
  PurgeJob(Cache& cache, Snapshotter* snapshotter, arena::KeyRange range);

  State step(Time now) override;
  [[nodiscard]] std::uint64_t result() const noexcept override { return erased_; }

 private:
  Cache& cache_;
  arena::KeyRange range_;
  ShardCursor cursor_;
  LogPurgeJob logging_;
  std::uint64_t erased_ = 0;
};

}  // namespace larder::server
