#pragma once

#include <future>

#include "server/jobs/job.hpp"
#include "server/store/cache.hpp"

namespace larder::server {

// Builds an arena of another size beside the one in use, copies the entries (the hottest, if not all fit), and then
// switches to it. If the job fails or is destroyed early, the old arena stays in use.
class ResizeJob : public Job {
 public:
  ResizeJob(Cache& cache, arena::CacheDir directory, const arena::Geometry& geometry, HugePages policy);
  ~ResizeJob() override;

  State step(Time now) override;
  [[nodiscard]] std::uint64_t result() const noexcept override { return cache_.store().entries(); }

 private:
  [[nodiscard]] bool make_successor(Time now);
  [[nodiscard]] bool plan(Time now);
  [[nodiscard]] bool copy(Time now);
  [[nodiscard]] double cost_of(const arena::Entry& entry) const noexcept;

  Cache& cache_;
  arena::CacheDir directory_;
  arena::Geometry geometry_;
  HugePages policy_;
  std::future<std::unique_ptr<ArenaFile>> file_;
  std::future<void> freeing_;
  bool has_successor_ = false;
  bool planned_ = false;
  ShardCursor planning_;
  ShardCursor copying_;
  std::uint64_t expired_ = 0;
  // During planning, this sums the bytes of the entries at each heat. During copying, it holds the bytes that each heat
  // may still take.
  std::array<double, arena::kMaxHeat + 1> bytes_by_heat_{};
  arena::Heat coldest_kept_whole_ = 0;
};

}  // namespace larder::server
