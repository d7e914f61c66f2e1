// This is the layout of the arena's file. Other processes and later versions map these bytes, so changing them means a
// new format version.
//
//   header | sequences | shard table | segment table | padding | segment | segment | ...
//
// Segments are numbered from the start of the file, so the header and the tables occupy the first few. The rest are the
// pool. Each segment leaves its last 64 bytes unused, and those of the last segment hold a copy of the Superblock.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <string_view>

#include "arena/clock.hpp"
#include "arena/support/base/bytes.hpp"

namespace larder::arena {

inline constexpr std::uint32_t kFormatVersion = 1;
inline constexpr std::array<char, 8> kMagic = {'L', 'A', 'R', 'D', 'E', 'R', '\0', 'A'};

inline constexpr std::size_t kArenaStepBytes = 2 * kMiB;  // An arena's size is a multiple of this on every host.
inline constexpr std::size_t kMinArenaBytes = 8 * kMiB;
inline constexpr std::size_t kMaxArenaBytes = 64 * kGiB;
inline constexpr std::size_t kHeaderBytes = 4 * kKiB;
inline constexpr std::size_t kSegmentTailBytes = 64;
inline constexpr std::size_t kSampleBytes = 32 * kKiB;

static_assert(std::atomic<std::uint64_t>::is_always_lock_free, "a lock would be private to each process");

// The superblock holds what never changes in an arena's life. Every format keeps the magic and the version in these
// places.
struct Superblock {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t segment_shift;
  std::uint64_t arena_bytes;
  std::uint64_t hash_seed;
  BootId boot_id;  // Times count from boot, so an arena from another boot cannot be used.
  std::uint64_t reserved;
  std::uint64_t checksum;  // It covers the fields above.

  [[nodiscard]] std::uint64_t expected_checksum() const noexcept;
};
static_assert(sizeof(Superblock) == kSegmentTailBytes);

// The counters are totals since the cache was created, and outlast restarts and resizes. Add new ones at the end.
enum class Counter : unsigned {
  hits,
  misses,
  inserts,
  replacements,  // An insert took the place of an entry with the same key.
  evictions,     // An entry that had time left was dropped to make room.
  expirations,
  purged,           // A purge or an erase removed an entry.
  moved,            // Eviction or compaction copied an entry to another segment.
  dropped_inserts,  // A client dropped an insert because its ring was full.
  refused_inserts,  // An insert had expired, or a purge came after its miss.
  damaged,          // An entry was lost to damage.
  refused_clients,
  // These three split the misses that clients reported, by what had become of the key.
  misses_never_seen,
  misses_expired,
  misses_evicted,
  renewals,  // The server asked a client to fetch a popular entry again.
};
inline constexpr auto kCounterNames =
    std::to_array<std::string_view>({"hits", "misses", "inserts", "replacements", "evictions", "expirations", "purged",
                                     "moved", "dropped_inserts", "refused_inserts", "damaged", "refused_clients",
                                     "misses_never_seen", "misses_expired", "misses_evicted", "renewals"});

// The server estimates the recent hit ratio for these multiples of the arena's size.
inline constexpr std::array<double, 3> kEstimatedSizes = {0.5, 1, 2};
using HitRatios = std::array<double, kEstimatedSizes.size()>;

// Each purge raises the purge epoch. An insert carries the epoch that its client saw at the miss, so the server can
// tell which purges came after that.
using Epoch = std::uint32_t;

struct Header {
  Superblock superblock;
  // Every lookup reads this cache line, so nothing that changes often shares it. The server sets `retired` when another
  // file takes the arena's name, which tells readers to map that file.
  alignas(kCacheLineBytes) std::atomic<std::uint32_t> retired;
  std::atomic<Epoch> purge_epoch;
  // Some attached client reads entries for this long past their expiry, so every writer keeps them for that long.
  std::atomic<Seconds> stale_window;
  alignas(kCacheLineBytes) std::array<std::atomic<std::uint64_t>, 64> counters;
  // Each is a hit ratio for kEstimatedSizes, in millionths, plus one. A zero means that there is no estimate.
  std::array<std::atomic<std::uint32_t>, kEstimatedSizes.size()> hit_ratios;

  [[nodiscard]] std::optional<HitRatios> estimates() const noexcept;
  void set_estimates(const HitRatios& ratios) noexcept;
  [[nodiscard]] std::uint64_t count(Counter counter) const noexcept {
    return counters[static_cast<unsigned>(counter)].load(std::memory_order_relaxed);
  }
};
static_assert(std::is_standard_layout_v<Header> && offsetof(Header, hit_ratios) == 640);
static_assert(offsetof(Header, retired) == 64 && offsetof(Header, counters) == 128);

enum class SegmentState : std::uint32_t {
  free,
  probation,  // It holds new entries.
  main,       // It holds entries that have proved popular.
  index,
  tables,  // It holds the header and the tables or, in the pool, records that only the running server reads.
};
[[nodiscard]] std::string_view state_name(SegmentState state) noexcept;

// This is one row of the segment table, in which zeroed memory is a free segment. Lookups never read it, and recovery
// takes only the state, the order and the fill mark from it, as hints.
struct SegmentRow {
  std::atomic<SegmentState> state;
  std::atomic<std::uint32_t> filled_bytes;  // Entries, or shards, lie end to end below this mark.
  std::atomic<std::uint32_t> live_bytes;    // This many of the filled bytes are still in use.
  std::atomic<std::uint32_t> entries;       // This counts live entries, and is 0 in an index segment.
  std::atomic<std::uint64_t> serial;        // Segments are numbered in the order in which they were opened.
  std::atomic<Time> opened_at;
  std::atomic<std::uint32_t> expired_bytes;  // At least this many of the live bytes have expired.
};
static_assert(std::is_standard_layout_v<SegmentRow> && sizeof(SegmentRow) == 32);

using SegmentId = std::uint32_t;

// Says where everything lies in the file. It all follows from the size of the arena and the size of a segment.
struct Geometry {
  std::size_t arena_bytes = 0;
  unsigned segment_shift = 0;
  unsigned offset_shift = 0;  // Entries start at multiples of 2^offset_shift, so that 32 bits reach past 4 GiB.
  std::uint32_t segment_count = 0;
  SegmentId first_segment = 0;  // The pool starts with this segment, after the tables.
  // Keys whose hash is below this bound are the sample from which the server estimates hit ratios. A full arena has
  // about kSampleBytes of them, all in the first shard.
  std::uint64_t sample_bound = 0;

  Geometry() = default;
  Geometry(std::size_t bytes, unsigned shift) noexcept;
  // Rounds down to a multiple of kArenaStepBytes. Throws if the size is out of range.
  [[nodiscard]] static Geometry for_size(std::size_t bytes);
  [[nodiscard]] static bool is_possible(std::size_t bytes, unsigned shift) noexcept;

  [[nodiscard]] std::uint32_t shard_count() const noexcept { return segment_count; }
  [[nodiscard]] std::size_t segment_bytes() const noexcept { return capacity_ + kSegmentTailBytes; }
  [[nodiscard]] std::size_t segment_capacity() const noexcept { return capacity_; }
  [[nodiscard]] std::size_t start_of(SegmentId segment) const noexcept { return std::size_t{segment} << segment_shift; }
  [[nodiscard]] SegmentId segment_at(std::size_t position) const noexcept {
    return static_cast<SegmentId>(position >> segment_shift);
  }
  // Returns the number of bytes from `position` to the end of its segment's usable part, or 0 outside the pool.
  [[nodiscard]] std::size_t room_at(std::size_t position) const noexcept {
    if (position - pool_start_ >= pool_bytes_) return 0;
    return capacity_ - std::min(position & (segment_bytes() - 1), capacity_);
  }
  // Returns how many bytes an entry of this size takes in a segment, with its padding.
  [[nodiscard]] std::uint32_t footprint(std::size_t entry_bytes) const noexcept {
    return static_cast<std::uint32_t>(round_up(entry_bytes, std::size_t{1} << offset_shift));
  }

 private:
  std::size_t capacity_ = 0;
  std::size_t pool_start_ = 0;
  std::size_t pool_bytes_ = 0;
};

}  // namespace larder::arena
