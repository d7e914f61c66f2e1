#pragma once

#include <utility>

#include "arena/lookup.hpp"

namespace larder::arena {

// Goes ahead of find(), and asks for the memory that it will read. Each step() reads only what the one before asked for,
// so a batch that takes each step for all its keys in turn overlaps their waits. It checks nothing: what it reads may be
// garbage, which costs only a useless prefetch.
class Scout {
 public:
  Scout() = default;
  // Asks for the first bucket.
  Scout(const Arena& arena, KeyHash hash) noexcept
      : hash_(hash),
        buckets_(arena.buckets(arena.place_of(arena.shard_of(hash)))),
        bucket_(buckets_.empty() ? nullptr : ask_for_bucket(0)) {}

  void step(const Arena& arena) noexcept {
    if (bucket_ != nullptr) {
      read_bucket(arena, kUsualBlobLines);
    } else if (blob_ != kNoOffset) {
      ask_for_rest_of_blob(arena, std::exchange(blob_, kNoOffset));
    }
  }

  // A lone lookup has nothing to overlap its waits with, so it spends bandwidth on guesses instead.
  void run_alone(const Arena& arena) noexcept {
    constexpr std::size_t kGuessedLines = 8;
    constexpr unsigned kMostProbes = 4;
    if (bucket_ != nullptr) ask_for_bucket(1);
    while (bucket_ != nullptr && probe_ < kMostProbes) read_bucket(arena, kGuessedLines);
  }

 private:
  const Bucket* ask_for_bucket(unsigned probe) const noexcept {
    const Bucket* bucket = &buckets_[hash_.bucket(probe, static_cast<std::uint32_t>(buckets_.size()))];
    prefetch_lines(bucket, 0, 1);
    return bucket;
  }

  void read_bucket(const Arena& arena, std::size_t blob_lines) noexcept {
    const BucketHints hints = bucket_->hints();
    const unsigned tagged = hints.slots_tagged(hash_.tag());
    for (unsigned slots = tagged; slots != 0; slots &= slots - 1) {
      blob_ = bucket_->slots[std::countr_zero(slots)].load(std::memory_order_relaxed);
      prefetch_blob_at(arena, blob_, blob_lines);
    }
    bucket_ = tagged == 0 && hints.overflow(hash_.lane()) != 0 ? ask_for_bucket(++probe_) : nullptr;
  }

  static void ask_for_rest_of_blob(const Arena& arena, Offset offset) noexcept {
    constexpr std::size_t kMostLines = 16;
    const std::size_t position = arena.position_of(offset);
    if (arena.geometry().room_at(position) == 0) return;
    std::array<std::uint64_t, 3> words;
    const auto* from = reinterpret_cast<const std::atomic<std::uint64_t>*>(arena.at(position - position % 8));
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = from[i].load(std::memory_order_relaxed);
    const BlobHeader header(reinterpret_cast<const std::uint8_t*>(words.data()) + position % 8);
    const std::size_t lines = std::min(header.blob_bytes() / kCacheLineBytes + 2, kMostLines);
    if (lines > kUsualBlobLines) {
      prefetch_lines(arena.at(position), kUsualBlobLines * kCacheLineBytes, lines - kUsualBlobLines);
    }
  }

  KeyHash hash_;
  std::span<const Bucket> buckets_;
  const Bucket* bucket_ = nullptr;  // Asked for, and not yet read.
  Offset blob_ = kNoOffset;         // Likewise.
  unsigned probe_ = 0;
};

}  // namespace larder::arena
