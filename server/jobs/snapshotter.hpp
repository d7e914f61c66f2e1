#pragma once

#include <future>
#include <string>

#include "server/jobs/job.hpp"
#include "server/jobs/purge_log.hpp"
#include "server/store/cache.hpp"

namespace larder::server {

// Writes and restores the --snapshot file. A thread writes it, reading the arena as any client would, so neither a slow
// disk nor a large arena holds up inserts.
class Snapshotter {
 public:
  struct Stats {
    std::int64_t last_success_unix = 0;
    std::uint64_t last_entries = 0;
    std::uint64_t failures = 0;
  };

  // With an interval of 0 it writes only when asked. Throws if the file cannot be written, or must not be overwritten
  // because it is not a snapshot of this format.
  Snapshotter(std::string path, Seconds interval, Time now);

  // Fills an empty store from the snapshot, leaving out the ranges in the purge log.
  void restore(Store& store) const;
  // Keeps the snapshot from restoring these ranges. That holds once purges_are_saved() returns true; it throws if the
  // log cannot be saved.
  void log_purge(std::span<const arena::KeyRange> ranges);
  [[nodiscard]] bool purges_are_saved() { return purges_.poll(); }

  // Collects the result of a finished snapshot, and starts one if it is due.
  void poll(const Cache& cache, Time now);
  // Writes a snapshot of the arena as it is now, and waits for it. Throws if that fails.
  void write_last(const Cache& cache, Time now);
  // Returns a job that ends once a snapshot that starts after this call is written.
  [[nodiscard]] std::unique_ptr<Job> checkpoint(const Cache& cache);

  [[nodiscard]] const Stats& stats() const noexcept { return stats_; }

 private:
  class Checkpoint;

  void start(const Cache& cache, Time now);
  void finish();
  void record_failure(const std::exception& error);

  std::string path_;
  Seconds interval_;
  PurgeLog purges_;
  Time started_at_;
  // Snapshots are numbered from 1. These are the latest that was started, finished and asked for.
  std::uint64_t started_ = 0;
  std::uint64_t finished_ = 0;
  std::uint64_t wanted_ = 0;
  std::size_t purges_at_start_ = 0;
  std::string last_failure_;  // This is empty if the last snapshot was written.
  bool trimming_ = false;     // The purge log has dropped ranges that its file still has.
  Stats stats_;
  std::future<std::uint64_t> writing_;
};

}  // namespace larder::server
