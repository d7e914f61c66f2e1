#pragma once

#include "server/store/queue_balance.hpp"
#include "server/store/recovery.hpp"

namespace larder::server {

// A Store is the one writer of an arena. It knows keys, values and times, and makes no system call.
//
// It may stop for good after any store to the arena. Then readers still find every entry that it had published, and a
// new Store carries on. See arena/lookup.hpp for what readers rely on.
//
// New entries go to probation segments. When room is short, the oldest of those is emptied: entries that earned hits
// are copied to main segments, and the rest go. Main segments are emptied in turn only once they fill their share of
// the room, so one-time names cannot push out those in use. Each copy cools an entry by one step. A dropped entry
// leaves a ghost, which gives its key a better place if it comes back, and from which QueueBalance learns the shares.
class Store {
 public:
  enum class IfPresent : bool { replace, keep };

  // Takes over a formatted arena, recovering it.
  Store(const arena::Arena& arena, Time now) : Store(arena, recover(arena, now), now) {}
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  [[nodiscard]] const arena::Arena& arena() const noexcept { return arena_; }
  [[nodiscard]] const Damage& damage_at_start() const noexcept { return damage_; }
  [[nodiscard]] std::uint64_t entries() const noexcept { return segments_.entries(); }
  [[nodiscard]] const EndingCounts& endings() const noexcept { return endings_; }

  // Returns how many bytes a full arena has for entries and their slots in the index.
  [[nodiscard]] std::size_t capacity_bytes() const noexcept;
  // Returns when the entry stops being fresh, supposing that it was stored with the present stale window.
  [[nodiscard]] Time expiry_of(const arena::Entry& entry) const noexcept {
    return entry.discard_at() - std::min(entry.discard_at(), stale_window());
  }

  void prefetch(KeyHash hash) const noexcept {
    index_.buckets(hash).prefetch(hash);
    ghosts_.prefetch(hash);
  }
  void prefetch_further(KeyHash hash) const noexcept { index_.buckets(hash).prefetch_further(hash); }

  // Returns the entry in place, so it is valid only until the next change to the store.
  [[nodiscard]] std::optional<arena::Entry> get(Bytes key, KeyHash hash) const noexcept {
    const SlotRef ref = find(key, hash);
    return ref ? entry_at(arena_, ref.offset()) : std::nullopt;
  }

  // Does the same for a key of which only the hash is known.
  [[nodiscard]] std::optional<arena::Entry> get(KeyHash hash) const noexcept {
    const SlotRef ref = find(hash);
    return ref ? entry_at(arena_, ref.offset()) : std::nullopt;
  }

  // Returns false if the entry has expired, is larger than a segment or finds no free slot. An entry that replaces
  // another inherits its heat.
  bool put(const arena::Entry& entry, KeyHash hash, IfPresent if_present, Time now);
  bool put(const arena::EntryFields& fields, Time now);
  bool erase(Bytes key, KeyHash hash) noexcept;
  // Applies a reader's report of a hit, if the entry is still where the reader saw it.
  void record_hit(KeyHash hash, Offset offset, arena::Heat level) noexcept;
  // Counts a reader's miss by its cause. If an expired entry is still there, the miss raises its heat as a hit would.
  void record_miss(KeyHash hash, arena::Heat level, Time now) noexcept;
  // Lowers the heat of the key's entry if that is in main, and returns the heat that it has then.
  arena::Heat cool(KeyHash hash, arena::Heat steps) noexcept;

  // Gives the table one more segment, unless it is whole. This may move or evict entries.
  template <typename Row>
  void extend(SideTable<Row>& table, Time now) {
    if (table.is_whole()) return;
    make_room(now);
    table.add(segments_.reserve(now));
    make_room(now);
  }

  // Erases the shard's keys that are in the range. Returns how many of them had not expired.
  std::uint64_t erase_range(std::uint32_t shard, const arena::KeyRange& range, Time now) noexcept;

  // Calls `visitor(entry)` for each of the shard's entries, in place.
  template <typename Visitor>
  void for_each(std::uint32_t shard, const Visitor& visitor) const {
    index_.buckets(shard).for_each(arena_, [&](arena::Bucket&, unsigned, Offset offset) {
      if (const std::optional<arena::Entry> entry = entry_at(arena_, offset)) visitor(*entry);
    });
  }

  // Frees one segment that is mostly dead or expired, and returns false if there is none. Call it when idle.
  bool compact_one_segment(Time now);

  void count(arena::Counter counter, std::uint64_t amount = 1) const noexcept {
    auto& total = arena_.header().counters[static_cast<unsigned>(counter)];
    // A scan that sees a move counted must also see the moved entry.
    total.store(total.load(std::memory_order_relaxed) + amount, std::memory_order_release);
  }

 private:
  // One free segment takes the survivors of an emptied segment, and the other takes the insert.
  static constexpr std::size_t kSpareSegments = 2;

  // Says which of a segment's unexpired entries are copied to another segment when it is emptied.
  struct Keep {
    arena::Heat least_heat = 0;  // Above 0, this is an eviction, and the survivors go to main, one step cooler.
    bool unasked_stale = true;
  };
  static constexpr Keep kKeepNone{arena::kMaxHeat + 1, false};

  struct LocatedEntry {
    arena::Entry entry;
    KeyHash hash;
    Offset offset;
  };

  Store(const arena::Arena& arena, Recovered recovered, Time now);

  [[nodiscard]] SlotRef find(Bytes key, KeyHash hash) const noexcept;
  [[nodiscard]] SlotRef find(KeyHash hash) const noexcept;
  [[nodiscard]] SlotRef find(KeyHash hash, Offset offset) const noexcept {
    return index_.buckets(hash).find(hash, [&](Offset candidate) { return candidate == offset; });
  }
  [[nodiscard]] Seconds stale_window() const noexcept {
    return arena_.header().stale_window.load(std::memory_order_relaxed);
  }
  [[nodiscard]] bool is_in_main(Offset offset) const noexcept {
    return segments_[arena_.segment_of(offset)].state == SegmentState::main;
  }
  [[nodiscard]] double main_share() const noexcept;
  [[nodiscard]] QueueBalance::Placement place(const arena::Entry& entry, KeyHash hash, SlotRef replaced) noexcept;
  Offset append(SegmentState state, const arena::Entry& entry, arena::Heat heat, Time now) noexcept;
  void replace(SlotRef ref, const arena::Entry& old_entry, Offset offset) noexcept;
  void unlink(KeyHash hash, SlotRef ref, const arena::Entry& entry, arena::Counter reason) noexcept;
  void raise_heat(Offset offset, const arena::Entry& entry, arena::Heat level) noexcept;
  void set_heat(Offset offset, arena::Heat heat) const noexcept;

  // The functions that make room are defined in reclaim.cpp.
  void make_room(Time now) {
    if (segments_.free_count() < kSpareSegments) [[unlikely]] {
      reclaim(now);
    }
  }
  void reclaim(Time now);
  void free_spare_segments(Time now);
  [[nodiscard]] std::optional<SegmentId> worth_compacting() const noexcept;
  void evict_one(unsigned fruitless_rounds, Time now);
  void empty_segment(SegmentId id, Keep keep, Time now);
  void move_out_entries(SegmentId id, Keep keep, Time now);
  void move_out(const LocatedEntry& located, Keep keep, Time now) noexcept;
  void drop(const LocatedEntry& located, SlotRef ref, Time now) noexcept;
  void move_out_by_index(SegmentId id, Keep keep, Time now);
  void advance(Time now) noexcept;

  arena::Arena arena_;
  Damage damage_;
  Segments segments_;
  IndexWriter index_;
  EndingCounts endings_;
  Ghosts ghosts_{arena_.geometry()};
  QueueBalance balance_;
  bool has_dropped_ = false;
  Time advanced_to_ = 0;
  std::vector<std::uint8_t> scratch_;
};

}  // namespace larder::server
