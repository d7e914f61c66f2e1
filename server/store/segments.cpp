#include "server/store/segments.hpp"

#include <cassert>

namespace larder::server {

Segments::Segments(const arena::Arena& arena, std::vector<Segment> segments)
    : arena_(arena), segments_(std::move(segments)) {
  for (auto id = static_cast<SegmentId>(segments_.size()); id-- > 0;) {
    const Segment& segment = segments_[id];
    if (segment.state == SegmentState::free) {
      free_.push_back(id);
    } else if (segment.state != SegmentState::tables) {
      queue_of(segment.state).ids.push_back(id);
    }
    next_serial_ = std::max(next_serial_, segment.serial + 1);
    entries_ += segment.entries;
    if (segment.state != SegmentState::index) entry_bytes_ += segment.live_bytes;
    publish_row(id);
  }
  for (StateQueue& each : queues_) {
    std::ranges::sort(each.ids, {}, [&](SegmentId id) { return segments_[id].serial; });
    if (!each.ids.empty()) each.open = each.ids.back();
  }
}

void Segments::open(SegmentState state, Time now) noexcept {
  assert(!free_.empty());
  const SegmentId id = free_.back();
  free_.pop_back();
  auto& sequence = arena_.sequence(id);
  sequence.store(sequence.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  // Pairs with the fence in copy_entry(): a reader that sees any of the new bytes sees the new sequence too.
  std::atomic_thread_fence(std::memory_order_release);

  segments_[id] = make_segment(arena_, state, next_serial_++, now, now);
  publish_row(id);
  queue_of(state).ids.push_back(id);
  queue_of(state).open = id;
}

std::uint8_t* Segments::reserve(Time now) noexcept {
  open(SegmentState::tables, now);
  return arena_.at(arena_.geometry().start_of(queue(SegmentState::tables).back()));
}

void Segments::close(SegmentId id) noexcept {
  if (is_open(id)) queue_of(segments_[id].state).open = kNone;
}

void Segments::release(SegmentId id) noexcept {
  assert(!is_open(id));
  Segment& segment = segments_[id];
  // The segment's counts are 0 by now, unless damage hid some of its entries.
  entries_ -= segment.entries;
  entry_bytes_ -= segment.state != SegmentState::index ? segment.live_bytes : 0;
  std::deque<SegmentId>& queue = queue_of(segment.state).ids;
  queue.erase(std::ranges::find(queue, id));
  segment = Segment{};
  publish_row(id);
  free_.push_back(id);
}

void Segments::add_entry(arena::Offset offset, const arena::Entry& entry) noexcept {
  const SegmentId id = arena_.segment_of(offset);
  const std::uint32_t bytes = arena_.geometry().footprint(entry.size());
  Segment& segment = segments_[id];
  segment.live_bytes += bytes;
  segment.count_in(entry, bytes);
  entry_bytes_ += bytes;
  entries_ += 1;
  publish_counts(id);
}

void Segments::remove_entry(arena::Offset offset, const arena::Entry& entry) noexcept {
  const SegmentId id = arena_.segment_of(offset);
  Segment& segment = segments_[id];
  if (segment.entries == 0) return;
  const std::uint32_t bytes = std::min(arena_.geometry().footprint(entry.size()), segment.live_bytes);
  segment.live_bytes -= bytes;
  segment.entries -= 1;
  segment.expiry.remove(entry.discard_at(), bytes);
  if (const std::optional<Time> stale_at = segment.unasked_stale_at(entry)) segment.unasked.remove(*stale_at, bytes);
  entry_bytes_ -= bytes;
  entries_ -= 1;
  publish_counts(id);
}

void Segments::note_hit(arena::Offset offset, const arena::Entry& entry) noexcept {
  Segment& segment = segments_[arena_.segment_of(offset)];
  if (const std::optional<Time> stale_at = segment.unasked_stale_at(entry))
    segment.unasked.remove(*stale_at, arena_.geometry().footprint(entry.size()));
}

void Segments::add_shard(arena::ShardPointer pointer) noexcept {
  const SegmentId id = arena_.geometry().segment_at(pointer.position());
  segments_[id].live_bytes += shard_bytes(pointer.bucket_count());
  publish_counts(id);
}

void Segments::remove_shard(arena::ShardPointer pointer) noexcept {
  const SegmentId id = arena_.geometry().segment_at(pointer.position());
  segments_[id].live_bytes -= std::min(segments_[id].live_bytes, shard_bytes(pointer.bucket_count()));
  publish_counts(id);
}

void Segments::advance(Time now) noexcept {
  for (const SegmentState state : {SegmentState::probation, SegmentState::main}) {
    for (const SegmentId id : queue(state)) {
      segments_[id].expiry.advance(now);
      segments_[id].unasked.advance(now);
      const std::uint32_t expired = segments_[id].expiry.expired_bytes();
      auto& shown = arena_.row(id).expired_bytes;
      if (shown.load(std::memory_order_relaxed) != expired) shown.store(expired, std::memory_order_relaxed);
    }
  }
}

void Segments::publish_counts(SegmentId id) const noexcept {
  arena::SegmentRow& row = arena_.row(id);
  row.entries.store(segments_[id].entries, std::memory_order_release);
  row.live_bytes.store(segments_[id].live_bytes, std::memory_order_release);
}

void Segments::publish_row(SegmentId id) const noexcept {
  const Segment& segment = segments_[id];
  arena::SegmentRow& row = arena_.row(id);
  publish_counts(id);
  row.expired_bytes.store(segment.expiry.expired_bytes(), std::memory_order_relaxed);
  // A scan that sees a segment emptied must also see the count of the entries that were moved out of it.
  row.filled_bytes.store(segment.filled_bytes, std::memory_order_release);
  row.serial.store(segment.serial, std::memory_order_relaxed);
  row.opened_at.store(segment.opened_at, std::memory_order_relaxed);
  row.state.store(segment.state, std::memory_order_release);
}

}  // namespace larder::server
