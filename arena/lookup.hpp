// This is the reader's side of the arena. It takes no lock, makes no system call, allocates nothing and never stores to
// the mapping.
//
// The server may stop for good after any store, and a reader may sleep for any time after any load. Readers rely on:
//  1. A slot changes by one atomic store, and only ever names an entry that is already whole.
//  2. A segment's bytes are overwritten only after no slot names them and its sequence has been raised.
//  3. A shard's bytes are overwritten only after its shard pointer has changed.
// So a copy is good if the slot named it while the sequence and the shard pointer stood still. Until that is known,
// everything read may be garbage, and is used only within bounds. The sequence has 64 bits and never wraps; index.hpp
// says how far the shard pointer's check reaches.
//
// find() is the whole protocol. prefetcher.hpp spreads the same steps out in time, and falls back on find().
#pragma once

#include "arena/arena.hpp"

namespace larder::arena {

// Holds a private copy of one entry, with slack after it so that decoders may read whole words past its end.
class EntryBuffer {
 public:
  static constexpr std::size_t kSlackBytes = 64;

  EntryBuffer() = default;
  EntryBuffer(const EntryBuffer&) = delete;
  EntryBuffer& operator=(const EntryBuffer&) = delete;

  // These require that the last fill() returned true.
  [[nodiscard]] const Entry& entry() const noexcept { return entry_; }
  [[nodiscard]] Offset offset() const noexcept { return offset_; }

  // Copies the entry at `offset`, and returns false if it is larger than `room`. It uses aligned atomic loads, since a
  // racing memcpy is undefined even if its result is discarded.
  //
  // Any `likely_size` gives the same result. With the right one, the CPU need not wait for the entry's header to learn
  // where the copying ends.
  [[nodiscard]] bool fill(const Arena& arena, Offset offset, std::size_t room, std::uint16_t likely_size = 0) noexcept {
    const std::size_t position = arena.position_of(offset);
    offset_ = offset;
    const std::size_t skew = position % 8;
    const auto* from = reinterpret_cast<const std::atomic<std::uint64_t>*>(arena.at(position - skew));
    // Each segment ends with unused bytes, so it is safe to copy up to one stride past `room`.
    std::size_t word = 0;
    do {
      word = copy_stride(from, word);
    } while (word * 8 < skew + std::min<std::size_t>(likely_size, room));
    entry_ = Entry(reinterpret_cast<const std::uint8_t*>(words_.data()) + skew);
    const std::size_t size = entry_.size();
    if (size > std::min(room, kMaxEntryBytes)) return false;
    while (word * 8 < skew + size) word = copy_stride(from, word);
    return true;
  }

 private:
  static constexpr std::array<std::uint8_t, kLongHeaderBytes> kEmptyEntry{};
  static constexpr std::size_t kStrideWords = kSegmentTailBytes / 8;
  static_assert(kMaxEntryBytes >= UINT16_MAX, "any likely size must fit");

  // Returns the word after the stride. It stores two words at a time, since stores are what limits the copy's speed.
  std::size_t copy_stride(const std::atomic<std::uint64_t>* from, std::size_t first) noexcept {
    using Pair [[gnu::vector_size(16)]] = std::uint64_t;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kStrideWords; i += 2) {
      const Pair pair{from[first + i].load(std::memory_order_relaxed),
                      from[first + i + 1].load(std::memory_order_relaxed)};
      std::memcpy(&words_[first + i], &pair, sizeof pair);
    }
    return first + kStrideWords;
  }

  Offset offset_ = kNoOffset;
  Entry entry_{kEmptyEntry.data()};
  alignas(kCacheLineBytes) std::array<std::uint64_t, (kMaxEntryBytes + kSlackBytes) / 8 + 2 * kStrideWords> words_;
};

enum class Copy {
  whole,
  empty,    // The slot names nothing.
  moved,    // The server changed the slot or reused the segment meanwhile, so try again.
  damaged,  // The slot names something that is not an entry.
};

// Prefetches cache lines. The position needs no bounds check, since a prefetch cannot fault.
inline void prefetch_lines(const void* base, std::size_t position, std::size_t lines) noexcept {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(base) + position;
#pragma GCC unroll 8
  for (std::size_t line = 0; line < lines; ++line) {
    __builtin_prefetch(reinterpret_cast<const void*>(address + line * kCacheLineBytes));  // NOLINT(*-no-int-to-ptr)
  }
  // GCC deletes calls of a function that does nothing but prefetch.
  asm volatile("");
}

// Most entries lie within three cache lines. Prefetching them together costs one wait for memory instead of three.
inline constexpr std::size_t kUsualEntryLines = 3;

inline void prefetch_entry_at(const Arena& arena, Offset offset, std::size_t lines = kUsualEntryLines) noexcept {
  prefetch_lines(arena.at(0), arena.position_of(offset), lines);
}

// Copies the entry that `slot` names. The result holds only if the slot's shard has not moved meanwhile.
[[nodiscard]] inline Copy copy_entry(const Arena& arena, const Slot& slot, EntryBuffer& out,
                                     std::uint16_t likely_size = 0) noexcept {
  const Offset offset = slot.load(std::memory_order_acquire);
  if (offset == kNoOffset) return Copy::empty;
  const std::size_t room = arena.geometry().room_at(arena.position_of(offset));
  if (room == 0) return Copy::damaged;

  const auto& sequence = arena.sequence(arena.segment_of(offset));
  const std::uint64_t before = sequence.load(std::memory_order_acquire);
  // The segment may have been reused before `before` was read. If so, the slot has changed.
  if (slot.load(std::memory_order_acquire) != offset) return Copy::moved;

  const bool fits = out.fill(arena, offset, room, likely_size);
  // Pairs with the server's fence after it raises a sequence: having seen a newer byte, we see a newer sequence.
  std::atomic_thread_fence(std::memory_order_acquire);
  if (sequence.load(std::memory_order_relaxed) != before) return Copy::moved;
  return fits ? Copy::whole : Copy::damaged;
}

// Returns whether the shard has stayed in place since `pointer` was loaded. If not, what was read from it may be
// garbage.
[[nodiscard]] inline bool still_at(const Arena& arena, std::uint32_t shard, ShardPointer pointer) noexcept {
  std::atomic_thread_fence(std::memory_order_acquire);
  return arena.shard_table(shard).load(std::memory_order_relaxed) == pointer.word;
}

// Returns the position in the file of a key's bucket. If `pointer` is garbage, that may lie outside the file.
[[nodiscard]] inline std::size_t bucket_position(ShardPointer pointer, KeyHash hash, unsigned probe) noexcept {
  return pointer.position() + hash.bucket(probe, pointer.bucket_count()) * sizeof(Bucket);
}

// Returns null if the position is outside the file.
[[nodiscard]] inline const Bucket* bucket_at(const Arena& arena, std::size_t position) noexcept {
  return position < arena.geometry().arena_bytes ? reinterpret_cast<const Bucket*>(arena.at(position)) : nullptr;
}

[[nodiscard]] inline Copy search_shard(const Arena& arena, ShardPointer pointer, Bytes key, KeyHash hash,
                                       EntryBuffer& out) noexcept {
  if (pointer.bucket_count() == 0) return Copy::empty;
  const Bucket* bucket = bucket_at(arena, bucket_position(pointer, hash, 0));
  for (unsigned probe = 1; bucket != nullptr; bucket = bucket_at(arena, bucket_position(pointer, hash, probe++))) {
    const BucketHints hints = bucket->hints();
    for (unsigned slots = hints.slots_tagged(hash.tag()); slots != 0; slots &= slots - 1) {
      const Copy copy = copy_entry(arena, bucket->slots[std::countr_zero(slots)], out);
      if (copy == Copy::moved || (copy == Copy::whole && same_in_chunks(out.entry().key(), key))) return copy;
    }
    if (hints.overflow(hash.lane()) == 0 || probe == kMaxProbes) break;
  }
  return Copy::empty;
}

// Copies the entry stored under `key`, expired or not. After a miss, `out` holds garbage.
[[nodiscard]] inline bool find(const Arena& arena, Bytes key, KeyHash hash, EntryBuffer& out) noexcept {
  // Each retry needs another move by the server, so a stopped server causes at most one.
  constexpr unsigned kMaxAttempts = 8;
  const std::uint32_t shard = arena.shard_of(hash);
  for (unsigned attempt = 0; attempt < kMaxAttempts; ++attempt) {
    const ShardPointer pointer = arena.shard_pointer(shard);
    const Copy copy = search_shard(arena, pointer, key, hash, out);
    if (copy != Copy::moved && still_at(arena, shard, pointer)) return copy == Copy::whole;
  }
  return false;
}

}  // namespace larder::arena
