#pragma once

#include <future>
#include <string>

#include "server/jobs/job.hpp"
#include "server/jobs/purge_log.hpp"
#include "server/store/cache.hpp"

namespace larder::server {

// Keeps the --snapshot file. A thread writes it, reading the arena as any client would, so neither a slow disk nor a
// large arena holds up inserts.
class Snapshotter {
 public:
  struct Record {
    std::int64_t last_success_unix = 0;
    std::uint64_t last_entries = 0;
    std::uint64_t failures = 0;
  };

  // With an interval of 0 it writes only when asked. Throws if the file cannot be written, or is one that must not be
  // overwritten: foreign, or of a newer format.
  Snapshotter(std::string path, Seconds interval, Time now);

  // Fills an empty store, leaving out what was purged since.
  void restore(Store& store) const;
  // Keeps the snapshot from restoring these ranges. That holds once purges_are_saved(), which throws on a failure.
  void log_purge(std::span<const arena::KeyRange> ranges);
  [[nodiscard]] bool purges_are_saved() { return purges_.poll(); }

  // Starts a snapshot if one is due, and takes in one that has ended.
  void poll(const Cache& cache, Time now);
  // Waits for a snapshot of the arena as it is now. Throws if that fails.
  void write_last(const Cache& cache, Time now);
  // Ends once a snapshot that starts after now has.
  [[nodiscard]] std::unique_ptr<Job> checkpoint(const Cache& cache);

  [[nodiscard]] const Record& record() const noexcept { return record_; }

 private:
  class Checkpoint;

  void start(const Cache& cache, Time now);
  void finish();
  void record_failure(const std::exception& error);

  std::string path_;
  Seconds interval_;
  PurgeLog purges_;
  Time started_at_;
  // Snapshots are numbered from 1.
  std::uint64_t started_ = 0;
  std::uint64_t finished_ = 0;
  std::uint64_t wanted_ = 0;
  std::size_t purges_at_start_ = 0;
  std::string last_failure_;  // Empty if the last one was written.
  bool trimming_ = false;     // The purge log has lost ranges that its file still has.
  Record record_;
  std::future<std::uint64_t> writing_;
};

}  // namespace larder::server
