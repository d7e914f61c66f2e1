#include "server/jobs/snapshotter.hpp"

#include "arena/scan/snapshot.hpp"
#include "arena/support/base/atomic_file.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"

namespace larder::server {
namespace {

// Each purge rewrites the whole log, so a log of this many ranges triggers an early snapshot, which empties it.
constexpr std::size_t kLongPurgeLog = 1000;

bool file_exists(const std::string& path) noexcept { return access(path.c_str(), F_OK) == 0; }

}  // namespace

class Snapshotter::Checkpoint : public Job {
 public:
  Checkpoint(Snapshotter& owner, const Cache& cache) : owner_(owner), cache_(cache), number_(owner.started_ + 1) {
    owner_.wanted_ = number_;
  }

  State step(Time now) override {
    owner_.poll(cache_, now);
    if (owner_.finished_ < number_) return State::waiting;
    if (!owner_.last_failure_.empty())
      throw Error("the snapshot may bring purged entries back: " + owner_.last_failure_);
    return State::done;
  }
  [[nodiscard]] std::uint64_t result() const noexcept override { return owner_.stats_.last_entries; }

 private:
  Snapshotter& owner_;
  const Cache& cache_;
  std::uint64_t number_;
};

Snapshotter::Snapshotter(std::string path, Seconds interval, Time now)
    : path_(std::move(path)), interval_(interval), purges_(path_ + ".purges"), started_at_(now) {
  try {
    if (file_exists(path_)) arena::check_snapshot(path_);
    const AtomicFile trial(path_);
  } catch (const Error& error) {
    throw Error(std::string(error.what()) + "; it is left as it is: choose another --snapshot");
  }
}

void Snapshotter::restore(Store& store) const {
  if (!file_exists(path_)) return;
  if (purges_.was_damaged()) {
    program::log(
        "'{}' is damaged, so any entry of the snapshot may have been purged; 'larder restore {}' brings them back",
        purges_.path(), path_);
  }
  const arena::RangeSet purged = purges_.purged();
  const Instant now = Instant::now();
  std::uint64_t left_out = 0;
  const arena::SnapshotReport report = arena::read_snapshot(path_, now, [&](const arena::EntryFields& fields) {
    if (purged.contains(fields.key)) {
      ++left_out;
    } else {
      store.put(fields, now.time);
    }
  });
  for (const std::string& warning : report.warnings) program::log("snapshot '{}': {}", path_, warning);
  program::log("restored {} entries from '{}'; {} had expired, {} had been purged and {} did not fit", store.entries(),
               path_, report.expired, left_out, store.arena().header().count(arena::Counter::evictions));
}

void Snapshotter::log_purge(std::span<const arena::KeyRange> ranges) {
  const std::size_t size_before = purges_.size();
  purges_.add(ranges);
  if (purges_.size() / kLongPurgeLog > size_before / kLongPurgeLog) wanted_ = started_ + 1;
}

void Snapshotter::poll(const Cache& cache, Time now) {
  if (is_ready(writing_)) finish();
  try {
    trimming_ = trimming_ && !purges_.poll();
  } catch (const Error& error) {
    trimming_ = false;
    record_failure(error);
  }
  const bool due = wanted_ > started_ || (interval_ != 0 && now - started_at_ >= interval_);
  if (due && !writing_.valid()) start(cache, now);
}

void Snapshotter::write_last(const Cache& cache, Time now) {
  if (writing_.valid()) finish();
  start(cache, now);
  finish();
  if (!last_failure_.empty()) throw Error("stopped without a new snapshot");
  purges_.flush();
  program::log("wrote {} entries to '{}'", stats_.last_entries, path_);
}

std::unique_ptr<Job> Snapshotter::checkpoint(const Cache& cache) { return std::make_unique<Checkpoint>(*this, cache); }

void Snapshotter::start(const Cache& cache, Time now) {
  ++started_;
  started_at_ = now;
  purges_at_start_ = purges_.size();
  writing_ = std::async(std::launch::async, [file = cache.file(), path = path_]() mutable {
    // After a resize this may be the old arena's last owner, and then this thread should be the one that frees it.
    const std::shared_ptr<ArenaFile> held = std::move(file);
    return arena::write_snapshot(held->arena(), path, Instant::now());
  });
}

void Snapshotter::finish() {
  finished_ = started_;
  try {
    stats_.last_entries = writing_.get();
    stats_.last_success_unix = Instant::now().unix_seconds;
    purges_.forget_first(purges_at_start_);
    trimming_ = true;
    last_failure_.clear();
  } catch (const std::exception& error) {
    record_failure(error);
  }
}

void Snapshotter::record_failure(const std::exception& error) {
  last_failure_ = error.what();
  ++stats_.failures;
  program::log("snapshot failed: {}", last_failure_);
}

}  // namespace larder::server
