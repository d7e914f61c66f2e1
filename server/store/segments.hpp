#pragma once

#include <deque>
#include <vector>

#include "arena/arena.hpp"
#include "server/store/expiry_histogram.hpp"

namespace larder::server {

using arena::SegmentId;
using arena::SegmentState;

// This is the server's private record of a segment. The row in the arena is a copy for other processes to read.
struct Segment {
  SegmentState state = SegmentState::free;
  std::uint32_t filled_bytes = 0;
  std::uint32_t live_bytes = 0;
  std::uint32_t entries = 0;
  std::uint64_t serial = 0;
  Time opened_at = 0;
  ExpiryHistogram expiry;
  // In a probation segment, this is the stale window at its opening, and the histogram has the entries with no hit.
  Seconds stale_window = 0;
  ExpiryHistogram unasked;

  // Returns when the entry turns stale, if it is one that `unasked` counts. An entry that seems to have been stale from
  // the start was stored without the stale window, and is never stale.
  [[nodiscard]] std::optional<Time> unasked_stale_at(const arena::Entry& entry) const noexcept {
    if (stale_window == 0 || entry.heat() != 0 || entry.discard_at() <= opened_at + stale_window) return std::nullopt;
    return entry.discard_at() - stale_window;
  }
  void count_in(const arena::Entry& entry, std::uint32_t bytes) noexcept {
    entries += 1;
    expiry.add(entry.discard_at(), bytes);
    if (const std::optional<Time> stale_at = unasked_stale_at(entry)) unasked.add(*stale_at, bytes);
  }

  // Returns how many bytes compaction would free, without and with dropping stale entries that had no hit.
  [[nodiscard]] std::uint32_t reclaimable_bytes() const noexcept {
    return filled_bytes - live_bytes + std::min(expiry.expired_bytes(), live_bytes);
  }
  [[nodiscard]] std::uint32_t expendable_bytes() const noexcept {
    return std::max(reclaimable_bytes(), filled_bytes - live_bytes + std::min(unasked.expired_bytes(), live_bytes));
  }
};

// Returns the record of an empty segment.
[[nodiscard]] inline Segment make_segment(const arena::Arena& arena, SegmentState state, std::uint64_t serial,
                                          Time opened_at, Time now) noexcept {
  const Seconds window = std::min(arena.header().stale_window.load(std::memory_order_relaxed), kLastTime);
  return {.state = state,
          .serial = serial,
          .opened_at = opened_at,
          .expiry = ExpiryHistogram(now),
          .stale_window = state == SegmentState::probation ? window : 0,
          .unasked = ExpiryHistogram(now)};
}

// Manages the pool of segments: which are free, the order of the rest, and what is alive in each. The newest segment of
// each state is open, which means that appends go to it.
class Segments {
 public:
  Segments(const arena::Arena& arena, std::vector<Segment> segments);

  [[nodiscard]] const Segment& operator[](SegmentId id) const noexcept { return segments_[id]; }
  [[nodiscard]] std::size_t pool_size() const noexcept { return segments_.size() - arena_.geometry().first_segment; }
  [[nodiscard]] std::size_t free_count() const noexcept { return free_.size(); }
  // Returns the segments in this state, oldest first.
  [[nodiscard]] const std::deque<SegmentId>& queue(SegmentState state) const noexcept { return queue_of(state).ids; }
  [[nodiscard]] bool is_open(SegmentId id) const noexcept { return queue_of(segments_[id].state).open == id; }
  [[nodiscard]] bool can_append(SegmentState state, std::size_t bytes) const noexcept {
    return !free_.empty() || bytes <= room(state);
  }
  // Returns how many segments entries can have, which is all but those of the index and the side tables.
  [[nodiscard]] std::size_t entry_room() const noexcept {
    return pool_size() - queue(SegmentState::index).size() - queue(SegmentState::tables).size();
  }
  [[nodiscard]] std::uint64_t entries() const noexcept { return entries_; }
  [[nodiscard]] std::uint64_t entry_bytes() const noexcept { return entry_bytes_; }

  // Copies the bytes in, advances the fill mark, and returns their position. They count as dead until add_entry() or
  // add_shard(). Requires can_append().
  std::size_t append(SegmentState state, Bytes bytes, Time now) noexcept {
    const std::uint32_t footprint = arena_.geometry().footprint(bytes.size());
    if (footprint > room(state)) open(state, now);
    const SegmentId id = queue_of(state).open;
    const std::size_t position = arena_.geometry().start_of(id) + segments_[id].filled_bytes;
    copy_bytes(arena_.at(position), bytes);
    arena_.row(id).filled_bytes.store(segments_[id].filled_bytes += footprint, std::memory_order_release);
    return position;
  }

  // An entry is added after it is published and removed before it is unlinked, so a row never counts too many.
  void add_entry(arena::Offset offset, const arena::Entry& entry) noexcept;
  void remove_entry(arena::Offset offset, const arena::Entry& entry) noexcept;
  // Call this just before the entry's heat rises.
  void note_hit(arena::Offset offset, const arena::Entry& entry) noexcept;
  void add_shard(arena::ShardPointer pointer) noexcept;
  void remove_shard(arena::ShardPointer pointer) noexcept;

  // Takes a segment for a side table, for good, and returns its bytes. Requires a free segment.
  [[nodiscard]] std::uint8_t* reserve(Time now) noexcept;
  // Stops appends to the segment, so that it can be emptied.
  void close(SegmentId id) noexcept;
  // Makes the segment free. Requires that it is closed, and that no slot or shard pointer points into it.
  void release(SegmentId id) noexcept;
  // Updates each segment's count of expired bytes.
  void advance(Time now) noexcept;

 private:
  static constexpr SegmentId kNone = 0;  // Segment 0 holds the header, so it is never open.

  struct StateQueue {
    std::deque<SegmentId> ids;
    SegmentId open = kNone;
  };

  [[nodiscard]] StateQueue& queue_of(SegmentState state) noexcept { return queues_[static_cast<std::size_t>(state)]; }
  [[nodiscard]] const StateQueue& queue_of(SegmentState state) const noexcept {
    return queues_[static_cast<std::size_t>(state)];
  }
  [[nodiscard]] std::size_t room(SegmentState state) const noexcept {
    const SegmentId id = queue_of(state).open;
    return id == kNone ? 0 : arena_.geometry().segment_capacity() - segments_[id].filled_bytes;
  }
  void open(SegmentState state, Time now) noexcept;
  void publish_counts(SegmentId id) const noexcept;
  void publish_row(SegmentId id) const noexcept;

  const arena::Arena& arena_;
  std::vector<Segment> segments_;
  std::vector<SegmentId> free_;
  std::array<StateQueue, static_cast<std::size_t>(SegmentState::tables) + 1> queues_;
  std::uint64_t next_serial_ = 1;
  std::uint64_t entries_ = 0;
  std::uint64_t entry_bytes_ = 0;
};

// Returns how many bytes a shard takes in its segment, with its label.
[[nodiscard]] inline std::uint32_t shard_bytes(std::uint32_t bucket_count) noexcept {
  return static_cast<std::uint32_t>(sizeof(arena::ShardLabel) + bucket_count * sizeof(arena::Bucket));
}

}  // namespace larder::server
