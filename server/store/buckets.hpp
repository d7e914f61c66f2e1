// This is the writer's side of one shard's buckets. Each change is a few single stores, ordered so that after any of
// them the hints still lead a reader to every slot that names an entry.
#pragma once

#include <optional>

#include "arena/lookup.hpp"

namespace larder::server {

using arena::KeyHash;
using arena::Offset;

inline void set_tag(arena::BucketHints& hints, unsigned slot, std::uint8_t tag) noexcept {
  std::uint64_t& word = slot < 8 ? hints.low : hints.high;
  const unsigned shift = slot % 8 * 8;
  word = (word & ~(std::uint64_t{0xff} << shift)) | std::uint64_t{tag} << shift;
}

// Changes an overflow count. A count that has reached its maximum stays there until the shard is rebuilt, since its
// true value is unknown.
inline void add_overflow(arena::BucketHints& hints, unsigned lane, int change) noexcept {
  const unsigned count = hints.overflow(lane);
  if (count == arena::BucketHints::kSaturated || (count == 0 && change < 0)) return;
  hints.high += static_cast<std::uint64_t>(change) << (32 + 4 * lane);
}

inline void store_hints(arena::Bucket& bucket, const arena::BucketHints& hints) noexcept {
  bucket.hint_words[0].store(hints.low, std::memory_order_release);
  bucket.hint_words[1].store(hints.high, std::memory_order_release);
}

// The checksum is stored last, so a label with a valid checksum means that the buckets are whole.
inline void write_label(const arena::Arena& arena, std::uint32_t shard, arena::ShardPointer pointer) noexcept {
  arena::ShardLabel& label = arena.label(pointer);
  label.pointer.store(pointer.word, std::memory_order_relaxed);
  label.shard.store(shard, std::memory_order_relaxed);
  label.checksum.store(arena.label_checksum(shard, pointer), std::memory_order_release);
}

// Returns the entry at an offset, read in place, which only the server may do. Returns nothing if damage has put it out
// of bounds.
[[nodiscard]] inline std::optional<arena::Entry> entry_at(const arena::Arena& arena, Offset offset) noexcept {
  const std::size_t position = arena.position_of(offset);
  const std::size_t room = arena.geometry().room_at(position);
  return room != 0 ? arena::Entry::within({arena.at(position), room}) : std::nullopt;
}

struct SlotRef {
  arena::Bucket* bucket = nullptr;
  unsigned slot = 0;
  unsigned probe = 0;  // The key passed this many full buckets before this one.

  explicit operator bool() const noexcept { return bucket != nullptr; }
  [[nodiscard]] Offset offset() const noexcept { return bucket->slots[slot].load(std::memory_order_relaxed); }
  // This is the one store that publishes, replaces, moves or unlinks an entry.
  void commit(Offset offset) const noexcept { bucket->slots[slot].store(offset, std::memory_order_release); }
};

class Buckets {
 public:
  explicit Buckets(std::span<arena::Bucket> buckets) noexcept : buckets_(buckets) {}

  void prefetch(KeyHash hash) const noexcept {
    if (!buckets_.empty()) arena::prefetch_lines(&at(hash, 0), 0, 1);
  }
  // Prefetches the next two buckets, if a search or a link may go on to them. Call it some time after prefetch().
  void prefetch_further(KeyHash hash) const noexcept {
    if (buckets_.empty()) return;
    const arena::BucketHints hints = at(hash, 0).hints();
    if (hints.slots_tagged(0) != 0 && hints.overflow(hash.lane()) == 0) return;
    for (const unsigned probe : {1U, 2U}) arena::prefetch_lines(&at(hash, probe), 0, 1);
  }

  // Returns the slot with this hash's tag whose offset satisfies `is_wanted`.
  template <typename Predicate>
  [[nodiscard]] SlotRef find(KeyHash hash, const Predicate& is_wanted) const noexcept {
    for (unsigned probe = 0; probe < arena::kMaxProbes && !buckets_.empty(); ++probe) {
      arena::Bucket& bucket = at(hash, probe);
      const arena::BucketHints hints = bucket.hints();
      for (unsigned slots = hints.slots_tagged(hash.tag()); slots != 0; slots &= slots - 1) {
        const SlotRef ref{&bucket, static_cast<unsigned>(std::countr_zero(slots)), probe};
        if (is_wanted(ref.offset())) return ref;
      }
      if (hints.overflow(hash.lane()) == 0) break;
    }
    return {};
  }

  // Puts the offset in the first free slot of the key's probe sequence. Returns false if there is none.
  [[nodiscard]] bool link(KeyHash hash, Offset offset) const noexcept {
    for (unsigned probe = 0; probe < arena::kMaxProbes && !buckets_.empty(); ++probe) {
      arena::Bucket& bucket = at(hash, probe);
      const unsigned free_slots = bucket.hints().slots_tagged(0);
      if (free_slots == 0) continue;
      const SlotRef ref{&bucket, static_cast<unsigned>(std::countr_zero(free_slots)), probe};
      count_overflow(hash, probe, +1);
      retag(ref, hash.tag());
      ref.commit(offset);
      return true;
    }
    return false;
  }

  void unlink(KeyHash hash, SlotRef ref) const noexcept {
    ref.commit(arena::kNoOffset);
    retag(ref, 0);
    count_overflow(hash, ref.probe, -1);
  }

  // Returns the first probe of this hash that reaches the bucket.
  [[nodiscard]] std::optional<unsigned> probe_of(KeyHash hash, const arena::Bucket& bucket) const noexcept {
    for (unsigned probe = 0; probe < arena::kMaxProbes; ++probe) {
      if (&at(hash, probe) == &bucket) return probe;
    }
    return std::nullopt;
  }

  // Calls `visitor(bucket, slot, offset)` for each slot in use. It may unlink that slot.
  template <typename Visitor>
  void for_each_slot(const Visitor& visitor) const {
    for (arena::Bucket& bucket : buckets_) {
      for (unsigned slot = 0; slot < arena::kSlotsPerBucket; ++slot) {
        const Offset offset = bucket.slots[slot].load(std::memory_order_relaxed);
        if (offset != arena::kNoOffset) visitor(bucket, slot, offset);
      }
    }
  }

  // Does what for_each_slot() does, and prefetches the entries for a visitor that reads them.
  template <typename Visitor>
  void for_each(const arena::Arena& arena, const Visitor& visitor) const {
    constexpr std::ptrdiff_t kBucketsAhead = 3;
    for_each_slot([&](arena::Bucket& bucket, unsigned slot, Offset offset) {
      const arena::Bucket& ahead = (&bucket)[std::min(kBucketsAhead, &buckets_.back() - &bucket)];
      arena::prefetch_entry_at(arena, ahead.slots[slot].load(std::memory_order_relaxed));
      visitor(bucket, slot, offset);
    });
  }

 private:
  [[nodiscard]] arena::Bucket& at(KeyHash hash, unsigned probe) const noexcept {
    return buckets_[hash.bucket(probe, static_cast<std::uint32_t>(buckets_.size()))];
  }
  static void retag(SlotRef ref, std::uint8_t tag) noexcept {
    arena::BucketHints hints = ref.bucket->hints();
    set_tag(hints, ref.slot, tag);
    store_hints(*ref.bucket, hints);
  }
  void count_overflow(KeyHash hash, unsigned probes, int change) const noexcept {
    for (unsigned probe = 0; probe < probes; ++probe) {
      arena::BucketHints hints = at(hash, probe).hints();
      add_overflow(hints, hash.lane(), change);
      at(hash, probe).hint_words[1].store(hints.high, std::memory_order_release);
    }
  }

  std::span<arena::Bucket> buckets_;
};

}  // namespace larder::server
