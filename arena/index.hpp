// The index maps a key's hash to its entry's offset. It is split into shards. Each shard is an open-addressing table of
// buckets that lies in one piece inside a segment. The shard table has a ShardPointer for each shard, which says where
// the shard is now.
#pragma once

#include <array>
#include <atomic>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/random.hpp"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace larder::arena {

// An Offset says where an entry starts, in units of 2^Geometry::offset_shift bytes from the start of the file.
using Offset = std::uint32_t;
using Slot = std::atomic<Offset>;
inline constexpr Offset kNoOffset = 0;

inline constexpr unsigned kSlotsPerBucket = 12;
inline constexpr unsigned kMaxProbes = 64;

// Splits a key's hash into the parts that the index needs. They use different bits, so that keys which share one part
// still differ in the others.
struct KeyHash {
  std::uint64_t bits;

  [[nodiscard]] std::uint32_t shard(std::uint32_t shard_count) const noexcept {
    return scale_to(static_cast<std::uint32_t>(bits >> 32), shard_count);
  }
  // Returns the byte that marks the key's slot in its bucket. It is never 0, which marks a free slot.
  [[nodiscard]] std::uint8_t tag() const noexcept {
    const auto tag = static_cast<std::uint8_t>(bits >> 32);
    return tag == 0 ? 1 : tag;
  }
  // Returns which of a bucket's eight overflow counts this key uses.
  [[nodiscard]] unsigned lane() const noexcept { return bits & 7; }
  // Returns the bucket to try at the given probe, counting from 0. It uses double hashing on a fraction of the shard,
  // so that any number of buckets works. The stride is a quarter to three quarters of the shard, and the drift keeps a
  // stride such as one half from cycling.
  [[nodiscard]] std::uint32_t bucket(unsigned probe, std::uint32_t bucket_count) const noexcept {
    const auto stride = static_cast<std::uint32_t>((bits * 0x9e3779b97f4a7c15U) >> 33) + (1U << 30);
    const std::uint32_t drift = probe * (probe - 1) / 2 * 0x9e3779b9U;
    return scale_to(static_cast<std::uint32_t>(bits) + probe * stride + drift, bucket_count);
  }
};

// Holds a copy of a bucket's first 16 bytes: twelve tags, then eight 4-bit overflow counts.
struct BucketHints {
  static constexpr unsigned kSaturated = 15;

  std::uint64_t low;
  std::uint64_t high;

  // Returns a mask in which bit i is set if slot i has this tag.
  [[nodiscard]] unsigned slots_tagged(std::uint8_t tag) const noexcept {
#if defined(__SSE2__)
    const __m128i tags = _mm_unpacklo_epi64(_mm_cvtsi64_si128(static_cast<long long>(low)),
                                            _mm_cvtsi64_si128(static_cast<long long>(high)));
    return _mm_movemask_epi8(_mm_cmpeq_epi8(tags, _mm_set1_epi8(static_cast<char>(tag)))) & 0xfff;
#else
    unsigned slots = 0;
    for (unsigned i = 0; i < kSlotsPerBucket; ++i) slots |= (this->tag(i) == tag ? 1U : 0U) << i;
    return slots;
#endif
  }
  [[nodiscard]] std::uint8_t tag(unsigned slot) const noexcept {
    return static_cast<std::uint8_t>((slot < 8 ? low : high) >> (slot % 8 * 8));
  }
  // Returns how many keys of this lane found the bucket full, and so lie further along their probe sequence.
  [[nodiscard]] unsigned overflow(unsigned lane) const noexcept { return high >> (32 + 4 * lane) & kSaturated; }
};

// Only the slots say which entries are cached. The tags and overflow counts are hints: they may make a reader look
// where there is nothing, but never make it skip an entry.
struct alignas(kCacheLineBytes) Bucket {
  std::array<std::atomic<std::uint64_t>, 2> hint_words;
  std::array<Slot, kSlotsPerBucket> slots;

  [[nodiscard]] BucketHints hints() const noexcept {
    return {hint_words[0].load(std::memory_order_acquire), hint_words[1].load(std::memory_order_acquire)};
  }
};
static_assert(sizeof(Bucket) == kCacheLineBytes);

// A ShardPointer is one word of the shard table. It says where a shard's buckets are:
//
//   bit   0                           30             45      64
//         first bucket, in 64 bytes   bucket count   epoch
//
// A reader checks that the word is the same before and after its search. Each move of the shard raises the epoch, so
// the word differs even if the shard comes back to the same position with the same size.
//
// The epoch has 19 bits and wraps. So the check fails to protect a reader only if, within one lookup, its shard moves
// an exact multiple of 524,288 times and ends at the same position with the same size. (The epoch also starts again
// when damage makes the server give up a shard.) Such a reader still stays within the file and compares the whole key.
// But it may follow a false slot, and so miss, or return bytes that are not the key's current entry.
struct ShardPointer {
  static constexpr std::uint32_t kMaxBuckets = (1U << 15) - 1;

  std::uint64_t word = 0;

  // Returns the pointer of a shard that has no buckets. It is not zero, so that a wiped shard table shows as damage.
  [[nodiscard]] static ShardPointer unallocated() noexcept { return at(0, 0, 1); }
  [[nodiscard]] static ShardPointer at(std::size_t position, std::uint32_t bucket_count, std::uint64_t epoch) noexcept {
    return {position / sizeof(Bucket) | std::uint64_t{bucket_count} << 30 | epoch << 45};
  }
  [[nodiscard]] std::size_t position() const noexcept { return (word & ((1U << 30) - 1)) * sizeof(Bucket); }
  [[nodiscard]] std::uint32_t bucket_count() const noexcept { return word >> 30 & kMaxBuckets; }
  [[nodiscard]] std::uint64_t epoch() const noexcept { return word >> 45; }
  bool operator==(const ShardPointer&) const = default;
};

// A label fills the 64 bytes before a shard's buckets. Readers skip it. Recovery uses the labels to rebuild a damaged
// shard table.
struct alignas(kCacheLineBytes) ShardLabel {
  std::atomic<std::uint64_t> checksum;  // It is Arena::label_checksum(), or 0 once the shard has moved away.
  std::atomic<std::uint64_t> pointer;
  std::atomic<std::uint32_t> shard;
};
static_assert(sizeof(ShardLabel) == sizeof(Bucket));

}  // namespace larder::arena
