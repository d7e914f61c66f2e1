// Goes ahead of find(), and asks for the memory that it will read. It checks only bounds: garbage costs a useless
// prefetch.
#pragma once

#include "arena/lookup.hpp"

namespace larder::arena {

inline constexpr std::size_t kPrefetchBatch = 32;

// One key's way from its first bucket to its blob. Each step reads only what the one before asked for.
class Scout {
 public:
  void start(const Arena& arena, KeyHash hash) noexcept {
    hash_ = hash;
    place_word_ = arena.place_of(arena.shard_of(hash)).word;
    blob_ = kNoOffset;
    ask_for_bucket(arena, 0);
  }
  void guess_second_bucket(const Arena& arena) const noexcept {
    prefetch_lines(arena.at(0), bucket_position({place_word_}, hash_, 1), 1);
  }

  // Asks for the blob, or else for the next bucket.
  void read_bucket(const Arena& arena, std::size_t blob_lines) noexcept {
    const Bucket* bucket = bucket_at(arena, bucket_);
    if (bucket == nullptr) return;
    const BucketHints hints = bucket->hints();
    if (const unsigned slots = hints.slots_tagged(hash_.tag()); slots != 0) {
      blob_ = bucket->slots[std::countr_zero(slots)].load(std::memory_order_relaxed);
      prefetch_blob_at(arena, blob_, blob_lines);
    } else if (hints.overflow(hash_.lane()) != 0) {
      ask_for_bucket(arena, probe_ + 1);
    }
  }
  [[nodiscard]] bool has_blob() const noexcept { return blob_ != kNoOffset; }

  void ask_for_more_of_long_blob(const Arena& arena, std::size_t asked_lines, std::size_t more_lines) const noexcept {
    const std::size_t position = arena.position_of(blob_);
    if (position >= arena.geometry().arena_bytes) return;
    const auto& first = *reinterpret_cast<const std::atomic<std::uint8_t>*>(arena.at(position));
    if ((first.load(std::memory_order_relaxed) & BlobHeader::kLongBit) == 0) return;
    prefetch_lines(&first, asked_lines * kCacheLineBytes, more_lines);
  }

 private:
  void ask_for_bucket(const Arena& arena, unsigned probe) noexcept {
    probe_ = probe;
    bucket_ = bucket_position({place_word_}, hash_, probe);
    prefetch_lines(arena.at(0), bucket_, 1);
  }

  KeyHash hash_;
  std::uint64_t place_word_;
  std::size_t bucket_;
  Offset blob_;
  unsigned probe_;
};

// A prefetch that misses the TLB holds up the CPU until the page walk ends, and only those that lie close together in
// the program walk at the same time. So each step is a tight loop over the whole batch.
inline void prefetch_batch(const Arena& arena, std::span<const KeyHash> hashes) noexcept {
  constexpr std::size_t kFirstLines = kUsualBlobLines + 1;
  constexpr std::size_t kMoreLines = 8;
  std::array<Scout, kPrefetchBatch> storage;
  const std::span<Scout> scouts(storage.data(), std::min(hashes.size(), storage.size()));
  for (std::size_t i = 0; i < scouts.size(); ++i) scouts[i].start(arena, hashes[i]);
  for (Scout& scout : scouts) scout.read_bucket(arena, kFirstLines);
  for (Scout& scout : scouts) {
    scout.has_blob() ? scout.ask_for_more_of_long_blob(arena, kFirstLines, kMoreLines)
                     : scout.read_bucket(arena, kFirstLines);
  }
}

// A lone lookup has no others to overlap its waits with, so it spends bandwidth on guesses instead.
template <typename Work>
void prefetch_alone(const Arena& arena, KeyHash hash, const Work& meanwhile) noexcept {
  constexpr std::size_t kGuessedLines = 8;
  Scout scout;
  scout.start(arena, hash);
  scout.guess_second_bucket(arena);
  meanwhile();
  scout.read_bucket(arena, kGuessedLines);
  if (!scout.has_blob()) scout.read_bucket(arena, kGuessedLines);
}

}  // namespace larder::arena
