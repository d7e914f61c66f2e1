#pragma once

#include "server/cache.hpp"
#include "server/job.hpp"
#include "server/snapshotter.hpp"

namespace larder::server {

// Erases a range of keys, and sees that neither an insert in flight nor the snapshot brings them back.
class PurgeJob : public Job {
 public:
  // `snapshotter` may be null.
  PurgeJob(Cache& cache, Snapshotter* snapshotter, arena::KeyRange range);

  State step(Time now) override;
  [[nodiscard]] std::uint64_t result() const noexcept override { return erased_; }

 private:
  Cache& cache_;
  Snapshotter* snapshotter_;
  arena::KeyRange range_;
  ShardCursor cursor_;
  std::uint64_t erased_ = 0;
};

}  // namespace larder::server
