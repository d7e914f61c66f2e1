// The short way to most hits: a scout goes ahead of the lookup, asks for the memory that it will read, and leads it to
// the slot.
#pragma once

#include "arena/lookup.hpp"

namespace larder::arena {

// The most cache lines of one entry to ask for. In a batch, each line that goes unused delays another lookup's.
inline constexpr std::size_t kMaxLinesInBatch = 8;
inline constexpr std::size_t kMaxLinesAlone = 12;

// One key's way from its first bucket to its entry. Each step reads only what the one before asked for, and checks only
// bounds: garbage costs a useless prefetch. Any step may be left out, and the arena may be another at the next.
class Scout {
 public:
  Scout() = default;
  explicit Scout(KeyHash hash) noexcept : hash_(hash) {}

  [[nodiscard]] KeyHash hash() const noexcept { return hash_; }

  void start(const Arena& arena) noexcept {
    place_ = arena.place_of(arena.shard_of(hash_));
    if (place_.bucket_count() != 0) ask_for_bucket(arena, 0);
  }
  void guess_second_bucket(const Arena& arena) const noexcept {
    prefetch_lines(arena.at(0), bucket_position(place_, hash_, 1), 1);
  }

  // Asks for the entry, or else for the next bucket.
  void read_bucket(const Arena& arena, std::size_t entry_lines) noexcept {
    const Bucket* bucket = bucket_at(arena, bucket_);
    if (bucket == nullptr) return;
    const BucketHints hints = bucket->hints();
    if (const unsigned slots = hints.slots_tagged(hash_.tag()); slots != 0) {
      slot_ = static_cast<std::uint8_t>(std::countr_zero(slots));
      entry_ = bucket->slots[slot_].load(std::memory_order_relaxed);
      prefetch_entry_at(arena, entry_, entry_lines);
    } else if (hints.overflow(hash_.lane()) != 0) {
      ask_for_bucket(arena, probe_ + 1U);
    }
  }
  [[nodiscard]] bool has_entry() const noexcept { return entry_ != kNoOffset; }

  // No CPU can guess an entry's size, so this has no branch on it: a short entry's last line is asked for again and
  // again.
  void ask_for_rest_of_entry(const Arena& arena) const noexcept {
    const std::size_t position = arena.position_of(entry_);
    if (arena.geometry().room_at(position) == 0) return;
    const std::size_t copied_bytes = round_up(unchecked_entry_size(arena, position), kCacheLineBytes);
#pragma GCC unroll 8
    for (std::size_t line = kUsualEntryLines; line < kMaxLinesInBatch; ++line) {
      prefetch_lines(arena.at(position), std::min(line * kCacheLineBytes, copied_bytes), 1);
    }
  }

  // Copies the entry in the slot that it found, with every check that find() makes. False proves nothing: ask find().
  [[nodiscard]] bool fetch(const Arena& arena, Bytes key, EntryBuffer& out) const noexcept {
    const Bucket* bucket = bucket_at(arena, bucket_);
    return has_entry() && bucket != nullptr && copy_entry(arena, bucket->slots[slot_], out) == Copy::whole &&
           same_in_chunks(out.entry().key(), key) && still_at(arena, arena.shard_of(hash_), place_);
  }

 private:
  [[nodiscard]] static std::size_t unchecked_entry_size(const Arena& arena, std::size_t position) noexcept {
    const auto* words = reinterpret_cast<const std::atomic<std::uint64_t>*>(arena.at(position - position % 8));
    // In registers, since a load that spans two recent stores would stall.
    const auto unaligned_word = [words, shift = position % 8 * 8](std::size_t i) {
      const std::uint64_t low = words[i].load(std::memory_order_relaxed);
      const std::uint64_t high = words[i + 1].load(std::memory_order_relaxed);
      return low >> shift | high << 1 << (63 - shift);
    };
    return EntryHeader(unaligned_word(0), static_cast<std::uint16_t>(unaligned_word(1))).entry_bytes();
  }

  void ask_for_bucket(const Arena& arena, unsigned probe) noexcept {
    probe_ = static_cast<std::uint8_t>(probe);
    bucket_ = bucket_position(place_, hash_, probe);
    prefetch_lines(arena.at(0), bucket_, 1);
  }

  KeyHash hash_{};
  ShardPlace place_;
  std::size_t bucket_ = SIZE_MAX;
  Offset entry_ = kNoOffset;
  std::uint8_t slot_ = 0;
  std::uint8_t probe_ = 0;
};

inline constexpr std::size_t kMaxScouts = 32;

// A prefetch that misses the TLB holds up the CPU until the page walk ends, and only those that lie close together in
// the program walk at the same time. So each step is a tight loop over the whole batch.
inline void scout_together(const Arena& arena, std::span<Scout> scouts) noexcept {
  for (Scout& scout : scouts) scout.start(arena);
  for (Scout& scout : scouts) scout.read_bucket(arena, kUsualEntryLines);
  for (Scout& scout : scouts) {
    scout.has_entry() ? scout.ask_for_rest_of_entry(arena) : scout.read_bucket(arena, kUsualEntryLines);
  }
}

enum class Expect : bool { short_entry, long_entry };

// A lone lookup has no others to overlap its waits with, so it spends bandwidth on guesses instead.
template <typename Work>
void scout_alone(const Arena& arena, Scout& scout, Expect expect, const Work& meanwhile) noexcept {
  const auto read_buckets = [&](std::size_t entry_lines) {
    scout.read_bucket(arena, entry_lines);
    if (!scout.has_entry()) scout.read_bucket(arena, entry_lines);
  };
  scout.start(arena);
  scout.guess_second_bucket(arena);
  meanwhile();
  expect == Expect::short_entry ? read_buckets(kUsualEntryLines) : read_buckets(kMaxLinesAlone);
}

}  // namespace larder::arena
