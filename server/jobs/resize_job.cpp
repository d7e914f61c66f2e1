#include "server/jobs/resize_job.hpp"

#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/units.hpp"

namespace larder::server {

ResizeJob::ResizeJob(Cache& cache, arena::CacheDir directory, const arena::Geometry& geometry, HugePages policy)
    : cache_(cache), directory_(std::move(directory)), geometry_(geometry), policy_(policy) {}

ResizeJob::~ResizeJob() {
  if (has_successor_) cache_.set_successor(nullptr);
}

Job::State ResizeJob::step(Time now) {
  if (freeing_.valid()) return is_ready(freeing_) ? State::done : State::waiting;
  const std::size_t old_bytes = cache_.store().arena().geometry().arena_bytes;
  if (old_bytes == geometry_.arena_bytes) return State::done;
  if (!has_successor_ && !make_successor(now)) return State::waiting;
  planned_ = planned_ || old_bytes < geometry_.arena_bytes || plan(now);
  if (!planned_ || !copy(now)) return State::working;

  const std::uint64_t entries_before = cache_.store().entries();
  std::unique_ptr<Generation> old = cache_.switch_to_successor(expired_);
  has_successor_ = false;
  // Freeing gigabytes takes longer than a ring takes to fill, so a thread does it. The reply waits for that thread,
  // which arena::release_in_background() would not allow.
  freeing_ = std::async(std::launch::async, [old = std::move(old)]() mutable { old.reset(); });
  program::log("resized from {} to {}, keeping {} of {} entries", program::format_size(old_bytes),
               program::format_size(geometry_.arena_bytes), result(), entries_before);
  if (const std::string& shortfall = cache_.file()->backing().shortfall; !shortfall.empty())
    program::log_line(shortfall);
  return State::waiting;
}

// Returns true once the new arena exists. Reserving its memory takes about a second a gigabyte, so a thread does it.
bool ResizeJob::make_successor(Time now) {
  if (!file_.valid()) {
    const std::uint64_t hash_seed = cache_.store().arena().superblock().hash_seed;
    file_ = std::async(std::launch::async, ArenaFile::create, directory_, geometry_, hash_seed, policy_);
  }
  if (!is_ready(file_)) return false;
  cache_.set_successor(std::make_unique<Generation>(file_.get(), now));
  return has_successor_ = true;
}

double ResizeJob::cost_of(const arena::Entry& entry) const noexcept {
  return geometry_.footprint(entry.size()) + IndexWriter::kBytesPerEntry;
}

// Decides how many bytes of the smaller arena each heat gets, hottest first. Returns true once that is done.
bool ResizeJob::plan(Time now) {
  const Store& store = cache_.store();
  const bool done = planning_.advance(store.arena().geometry().shard_count(), [&](std::uint32_t shard) {
    store.for_each(shard, [&](const arena::Entry& entry) {
      if (entry.discard_at() > now) bytes_by_heat_[entry.heat()] += cost_of(entry);
    });
  });
  if (!done) return false;

  constexpr std::uint32_t kOpenAndSpareSegments = 5;
  const std::uint32_t segments = geometry_.segment_count - geometry_.first_segment - kOpenAndSpareSegments;
  double left = 0.99 * segments * static_cast<double>(geometry_.segment_capacity());
  for (std::size_t heat = bytes_by_heat_.size(); heat-- > 0;) {
    if (bytes_by_heat_[heat] > left)
      coldest_kept_whole_ = std::max(coldest_kept_whole_, static_cast<arena::Heat>(heat + 1));
    bytes_by_heat_[heat] = std::min(bytes_by_heat_[heat], left);
    left -= bytes_by_heat_[heat];
  }
  return true;
}

bool ResizeJob::copy(Time now) {
  const Store& store = cache_.store();
  return copying_.advance(store.arena().geometry().shard_count(), [&](std::uint32_t shard) {
    store.for_each(shard, [&](const arena::Entry& entry) {
      if (entry.discard_at() <= now) {
        ++expired_;
        return;
      }
      if (entry.heat() < coldest_kept_whole_) {
        bytes_by_heat_[entry.heat()] -= cost_of(entry);
        if (bytes_by_heat_[entry.heat()] < 0) return;
      }
      cache_.successor()->put(entry, store.arena().hash(entry.key()), Store::IfPresent::keep, now);
    });
  });
}

}  // namespace larder::server
