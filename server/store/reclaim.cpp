// This is how a Store makes room: it compacts where that frees enough, and otherwise evicts.
#include "server/store/store.hpp"

namespace larder::server {
namespace {

using arena::Counter;

// Compaction copies what is alive, so it pays only if at least 1/divisor of a segment is waste. A shard is moved by one
// memcpy, so index segments are worth it sooner.
constexpr std::size_t kEntryWasteDivisor = 6;
constexpr std::size_t kIndexWasteDivisor = 16;
// Emptying a segment of hot entries frees nothing. These bound the pause that a long run of such segments causes.
constexpr unsigned kRoundsBeforeNewest = 32;
constexpr unsigned kRoundsBeforeHotEntries = 64;

}  // namespace

void Store::reclaim(Time now) {
  advance(now);
  free_spare_segments(now);
  // Shards are shrunk only here, since only a full arena needs the bytes that they waste.
  if (index_.shrink_one(now)) free_spare_segments(now);
  if (has_dropped_ && !ghosts_.table().is_whole()) {
    ghosts_.table().add(segments_.reserve(now));
    free_spare_segments(now);
  }
}

void Store::free_spare_segments(Time now) {
  for (unsigned round = 0; segments_.free_count() < kSpareSegments;) {
    if (const std::optional<SegmentId> id = worth_compacting()) {
      empty_segment(*id, {.unasked_stale = false}, now);
    } else {
      evict_one(round++, now);
    }
  }
}

std::optional<SegmentId> Store::worth_compacting() const noexcept {
  const std::size_t capacity = arena_.geometry().segment_capacity();
  std::optional<SegmentId> best;
  std::size_t most = 0;
  for (const SegmentState state : {SegmentState::index, SegmentState::probation, SegmentState::main}) {
    const std::size_t least = capacity / (state == SegmentState::index ? kIndexWasteDivisor : kEntryWasteDivisor);
    for (const SegmentId id : segments_.queue(state)) {
      const std::size_t waste = segments_[id].expendable_bytes();
      if (waste < least || waste <= most || segments_.is_open(id)) continue;
      // No segment is free only if the last server died while emptying one. What is left in that one is sure to fit.
      if (!segments_.can_append(state, segments_[id].live_bytes)) continue;
      best = id;
      most = waste;
    }
  }
  return best;
}

void Store::evict_one(unsigned fruitless_rounds, Time now) {
  const std::deque<SegmentId>& probation = segments_.queue(SegmentState::probation);
  const std::deque<SegmentId>& main = segments_.queue(SegmentState::main);
  const bool can_close_probation = probation.size() > 1;
  if (probation.empty() && main.empty()) {
    // Only damage can leave nothing but shards.
    empty_segment(segments_.queue(SegmentState::index).front(), kKeepNone, now);
  } else if (fruitless_rounds >= kRoundsBeforeHotEntries) {
    empty_segment(can_close_probation || main.empty() ? probation.front() : main.front(), kKeepNone, now);
  } else if (fruitless_rounds >= kRoundsBeforeNewest && can_close_probation) {
    empty_segment(probation[probation.size() - 2], {QueueBalance::kSureHeat}, now);
  } else if (main.empty() || (can_close_probation && !balance_.evicts_from_main(main_share()))) {
    empty_segment(probation.front(), {balance_.promotion_heat(main_share())}, now);
  } else {
    empty_segment(main.front(), {1}, now);
  }
}

bool Store::compact_one_segment(Time now) {
  advance(now);
  if (segments_.free_count() == 0) return false;
  for (const SegmentState state : {SegmentState::index, SegmentState::probation, SegmentState::main}) {
    for (const SegmentId id : segments_.queue(state)) {
      const Segment& segment = segments_[id];
      const std::uint32_t waste = segments_.is_open(id) ? segment.expiry.expired_bytes() : segment.reclaimable_bytes();
      if (2 * waste <= segment.filled_bytes) continue;
      if (segment.expiry.expired_bytes() != 0 && !ghosts_.table().is_whole() &&
          segments_.free_count() > kSpareSegments) {
        extend(ghosts_.table(), now);
      } else {
        empty_segment(id, {}, now);
      }
      return true;
    }
  }
  return false;
}

// All survivors go to segments of one state, so they open at most one, and the free count never falls.
void Store::empty_segment(SegmentId id, Keep keep, Time now) {
  segments_.close(id);
  if (segments_[id].state == SegmentState::index) {
    index_.evacuate(id, keep.least_heat == 0, now);
  } else if (segments_[id].entries != 0) {
    move_out_entries(id, keep, now);
    if (segments_[id].entries != 0) move_out_by_index(id, keep, now);
  }
  segments_.release(id);
}

// An entry is alive if the index names it. Finding that out takes a cache miss, so buckets are prefetched well ahead.
void Store::move_out_entries(SegmentId id, Keep keep, Time now) {
  constexpr std::size_t kAhead = 16;
  const arena::Geometry& geometry = arena_.geometry();
  const std::size_t end = geometry.start_of(id) + segments_[id].filled_bytes;
  std::array<std::optional<LocatedEntry>, kAhead> pending;
  std::size_t turn = 0;
  for (std::size_t position = geometry.start_of(id); position < end; ++turn) {
    const std::optional<arena::Entry> entry = arena::Entry::within({arena_.at(position), end - position});
    if (!entry) break;
    std::optional<LocatedEntry>& located = pending[turn % kAhead];
    if (located) move_out(*located, keep, now);
    located.emplace(LocatedEntry{*entry, arena_.hash(entry->key()), arena_.offset_at(position)});
    prefetch(located->hash);
    if (const std::optional<LocatedEntry>& halfway = pending[(turn + kAhead / 2) % kAhead])
      prefetch_further(halfway->hash);
    position += geometry.footprint(entry->size());
  }
  for (std::size_t i = 0; i < kAhead; ++i) {
    if (const std::optional<LocatedEntry>& located = pending[(turn + i) % kAhead]) move_out(*located, keep, now);
  }
}

void Store::move_out(const LocatedEntry& located, Keep keep, Time now) noexcept {
  const auto& [entry, hash, offset] = located;
  const SlotRef ref = find(hash, offset);
  if (!ref) return;
  const Segment& from = segments_[arena_.segment_of(offset)];
  const bool evicts = keep.least_heat != 0;
  const SegmentState to = evicts ? SegmentState::main : from.state;
  const bool is_unasked_stale = from.unasked_stale_at(entry).value_or(kLastTime) <= now;
  if (entry.discard_at() <= now || entry.heat() < keep.least_heat || (is_unasked_stale && !keep.unasked_stale) ||
      !segments_.can_append(to, arena_.geometry().footprint(entry.size()))) {
    return drop(located, ref, now);
  }
  replace(ref, entry, append(to, entry, evicts ? QueueBalance::cooled(entry.heat()) : entry.heat(), now));
  count(Counter::moved);
}

void Store::drop(const LocatedEntry& located, SlotRef ref, Time now) noexcept {
  const auto& [entry, hash, offset] = located;
  const Ghost ghost{expiry_of(entry) <= now, is_in_main(offset), entry.heat()};
  ghosts_.add(hash, ghost);
  balance_.note_eviction(ghost, entries());
  has_dropped_ = true;
  unlink(hash, ref, entry, entry.discard_at() <= now ? Counter::expirations : Counter::evictions);
}

// Entries are found by their sizes, one after another. If damage has broken that chain, this finds the rest of the
// segment's entries by searching the whole index.
void Store::move_out_by_index(SegmentId id, Keep keep, Time now) {
  for (std::uint32_t shard = 0; shard < arena_.geometry().shard_count(); ++shard) {
    index_.buckets(shard).for_each_slot([&](arena::Bucket& bucket, unsigned slot, Offset offset) {
      if (arena_.segment_of(offset) != id) return;
      const std::optional<arena::Entry> entry = entry_at(arena_, offset);
      if (entry && entry->intact()) move_out({*entry, arena_.hash(entry->key()), offset}, keep, now);
      if (const SlotRef ref{&bucket, slot}; ref.offset() == offset) {
        index_.unlink_damaged(shard, ref);
        count(Counter::damaged);
      }
    });
  }
}

void Store::advance(Time now) noexcept {
  if (now > advanced_to_) segments_.advance(advanced_to_ = now);
}

}  // namespace larder::server
