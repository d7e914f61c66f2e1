// Most hits take this way through the index. A lookup spends most of its time waiting for memory, so a LookupPrefetcher
// splits it into steps, and each step prefetches what the next will read. The caller does other work in between.
//
// The steps fit the read protocol of lookup.hpp as follows:
//  1. start() loads the shard pointer, as find() does first.
//  2. The steps after it only guess which slot has the key. They check bounds and nothing else, so garbage costs a
//     useless prefetch. Nothing that they read reaches the caller.
//  3. fetch() loads that slot afresh and makes every check that find() makes. It compares the shard pointer with the
//     one from step 1, so a shard that moved at any time in between makes it fail.
// So a hit from fetch() is as good as one from find(), but only find() can report a miss.
#pragma once

#include "arena/lookup.hpp"

namespace larder::arena {

// These limit how many cache lines of one entry are prefetched. In a batch, each unused line delays another lookup, so
// a batch starts with the two lines that the copy of even the shortest entry touches.
inline constexpr std::size_t kFirstLinesInBatch = 2;
inline constexpr std::size_t kMaxPrefetchedLines = 12;

// Follows one key from its first bucket to its entry. The caller may leave out any step, and may pass another arena to
// the next step, as happens after a resize.
class LookupPrefetcher {
 public:
  LookupPrefetcher() = default;
  explicit LookupPrefetcher(KeyHash hash) noexcept : hash_(hash) {}

  [[nodiscard]] KeyHash hash() const noexcept { return hash_; }

  void start(const Arena& arena) noexcept {
    pointer_ = arena.shard_pointer(arena.shard_of(hash_));
    if (pointer_.bucket_count() != 0) prefetch_bucket(arena, 0);
  }
  void prefetch_second_bucket(const Arena& arena) const noexcept {
    prefetch_lines(arena.at(0), bucket_position(pointer_, hash_, 1), 1);
  }

  // Prefetches the entry if a tag in the current bucket matches, or else the next bucket.
  void read_bucket(const Arena& arena, std::size_t entry_lines) noexcept {
    const Bucket* bucket = bucket_at(arena, bucket_);
    if (bucket == nullptr) return;
    const BucketHints hints = bucket->hints();
    if (const unsigned slots = hints.slots_tagged(hash_.tag()); slots != 0) {
      slot_ = static_cast<std::uint8_t>(std::countr_zero(slots));
      entry_ = bucket->slots[slot_].load(std::memory_order_relaxed);
      prefetch_entry_at(arena, entry_, entry_lines);
    } else if (hints.overflow(hash_.lane()) != 0) {
      prefetch_bucket(arena, probe_ + 1U);
    }
  }
  [[nodiscard]] bool has_entry() const noexcept { return entry_ != kNoOffset; }

  // Prefetches what fetch() reads beyond the first lines: the segment's sequence, and the rest of a long entry.
  void prefetch_rest_of_entry(const Arena& arena) noexcept {
    const std::size_t position = arena.position_of(entry_);
    if (arena.geometry().room_at(position) == 0) return;
    prefetch_lines(&arena.sequence(arena.geometry().segment_at(position)), 0, 1);
    likely_size_ = static_cast<std::uint16_t>(
        std::min(unchecked_entry_size(arena, position), kMaxPrefetchedLines * kCacheLineBytes));
    // The CPU cannot predict an entry's size, so the commonest sizes take no branch. They may repeat a line instead.
    const std::size_t end = position + round_up(likely_size_, kCacheLineBytes);
    prefetch_lines(arena.at(0), end, 1);
    for (std::size_t line = position + kFirstLinesInBatch * kCacheLineBytes; line < end; line += kCacheLineBytes) {
      prefetch_lines(arena.at(0), line, 1);
    }
  }

  // Copies the entry in the slot that read_bucket() chose. False does not mean a miss, so call find() then.
  [[nodiscard]] bool fetch(const Arena& arena, Bytes key, EntryBuffer& out) const noexcept {
    const Bucket* bucket = bucket_at(arena, bucket_);
    return has_entry() && bucket != nullptr &&
           copy_entry(arena, bucket->slots[slot_], out, likely_size_) == Copy::whole &&
           same_in_chunks(out.entry().key(), key) && still_at(arena, arena.shard_of(hash_), pointer_);
  }

 private:
  [[nodiscard]] static std::size_t unchecked_entry_size(const Arena& arena, std::size_t position) noexcept {
    const auto* bytes = reinterpret_cast<const std::atomic<std::uint8_t>*>(arena.at(position));
    const auto byte = [bytes](std::size_t i) { return std::uint32_t{bytes[i].load(std::memory_order_relaxed)}; };
    const auto extension = static_cast<std::uint16_t>(byte(kShortHeaderBytes) | byte(kShortHeaderBytes + 1) << 8);
    return EntryHeader(byte(0) | byte(1) << 8 | byte(2) << 16, extension).entry_bytes();
  }

  void prefetch_bucket(const Arena& arena, unsigned probe) noexcept {
    probe_ = static_cast<std::uint8_t>(probe);
    bucket_ = bucket_position(pointer_, hash_, probe);
    prefetch_lines(arena.at(0), bucket_, 1);
  }

  KeyHash hash_{};
  ShardPointer pointer_;
  std::size_t bucket_ = SIZE_MAX;
  Offset entry_ = kNoOffset;
  std::uint16_t likely_size_ = 0;
  std::uint8_t slot_ = 0;
  std::uint8_t probe_ = 0;
};

inline constexpr std::size_t kMaxPrefetchBatch = 32;

// A prefetch that misses the TLB holds up the CPU until the page walk ends. Page walks overlap only if their prefetches
// are close together in the program, so each step is a tight loop over the whole batch.
inline void prefetch_batch(const Arena& arena, std::span<LookupPrefetcher> prefetchers) noexcept {
  for (LookupPrefetcher& prefetcher : prefetchers) prefetcher.start(arena);
  for (LookupPrefetcher& prefetcher : prefetchers) prefetcher.read_bucket(arena, kFirstLinesInBatch);
  for (LookupPrefetcher& prefetcher : prefetchers) {
    prefetcher.has_entry() ? prefetcher.prefetch_rest_of_entry(arena) : prefetcher.read_bucket(arena, kUsualEntryLines);
  }
}

enum class Expect : bool { short_entry, long_entry };

// Prefetches for one lookup, and calls `meanwhile` while the bucket loads. A single lookup cannot overlap its waits
// with those of others, so it also prefetches lines that it may not need.
template <typename Work>
void prefetch_single(const Arena& arena, LookupPrefetcher& prefetcher, Expect expect, const Work& meanwhile) noexcept {
  const auto read_buckets = [&](std::size_t entry_lines) {
    prefetcher.read_bucket(arena, entry_lines);
    if (!prefetcher.has_entry()) prefetcher.read_bucket(arena, entry_lines);
  };
  prefetcher.start(arena);
  prefetcher.prefetch_second_bucket(arena);
  meanwhile();
  expect == Expect::short_entry ? read_buckets(kUsualEntryLines) : read_buckets(kMaxPrefetchedLines);
}

}  // namespace larder::arena
