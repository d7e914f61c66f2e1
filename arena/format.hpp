// The arena file. Other processes and later versions map these bytes, so changing them means a new format version.
//
//   header | sequences | directory | segment table | padding | segment | segment | ...
//
// Segments are numbered from the start of the file, so the first few are the ones that the tables cover. Each leaves
// its last 64 bytes unused; those of the last segment hold a copy of the Superblock.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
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

static_assert(std::atomic<std::uint64_t>::is_always_lock_free, "a lock would be private to each process");

// What never changes in an arena's life. The magic and the version lie here in every format.
struct Superblock {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t segment_shift;
  std::uint64_t arena_bytes;
  std::uint64_t hash_seed;
  BootId boot_id;  // Times mean nothing in another boot.
  std::uint64_t reserved;
  std::uint64_t checksum;  // Of the fields above.

  [[nodiscard]] std::uint64_t expected_checksum() const noexcept;
};
static_assert(sizeof(Superblock) == kSegmentTailBytes);

// Totals since the cache was created; they outlast restarts and resizes. New ones go at the end.
enum class Counter : unsigned {
  hits,
  misses,
  inserts,
  replacements,  // Inserts that took the place of an entry with the same key.
  evictions,     // Entries that had time left and were dropped for room.
  expirations,
  purged,           // By purge or erase.
  moved,            // Copied forward by eviction or compaction.
  dropped_inserts,  // The client's ring was full.
  refused_inserts,  // A purge overtook them, or they had expired.
  damaged,          // Entries lost to damage.
  refused_clients,
};
inline constexpr std::array<std::string_view, 12> kCounterNames = {
    "hits",   "misses", "inserts",         "replacements",    "evictions", "expirations",
    "purged", "moved",  "dropped_inserts", "refused_inserts", "damaged",   "refused_clients"};

// Raised by each purge. An insert carries the epoch of the miss that led to it.
using Epoch = std::uint32_t;

struct Header {
  Superblock superblock;
  // Every lookup reads this line, so nothing that changes often shares it.
  alignas(kCacheLineBytes) std::atomic<std::uint32_t> retired;  // Set just before another file takes this one's name.
  std::atomic<Epoch> purge_epoch;
  alignas(kCacheLineBytes) std::array<std::atomic<std::uint64_t>, 64> counters;

  [[nodiscard]] std::uint64_t count(Counter counter) const noexcept {
    return counters[static_cast<unsigned>(counter)].load(std::memory_order_relaxed);
  }
};
static_assert(std::is_standard_layout_v<Header> && sizeof(Header) == 640);
static_assert(offsetof(Header, retired) == 64 && offsetof(Header, counters) == 128);

enum class SegmentState : std::uint32_t {
  free,
  probation,  // Entries that have yet to earn a hit.
  main,       // Entries that did.
  index,
  tables,  // The header and the tables.
};
[[nodiscard]] std::string_view state_name(SegmentState state) noexcept;

// One row of the segment table; zeroed memory is a free segment. Lookups never read it, and recovery takes only the
// state, the order and the fill mark from it, as hints.
struct SegmentRow {
  std::atomic<SegmentState> state;
  std::atomic<std::uint32_t> filled_bytes;  // Entries, or shards, lie end to end below this mark.
  std::atomic<std::uint32_t> live_bytes;    // Of those, the ones that the index, or the directory, still names.
  std::atomic<std::uint32_t> entries;       // Live entries; 0 in an index segment.
  std::atomic<std::uint64_t> serial;        // The order in which segments were opened.
  std::atomic<Time> opened_at;
  std::atomic<std::uint32_t> expired_bytes;  // Of the live bytes, at least this many are past their time.
};
static_assert(std::is_standard_layout_v<SegmentRow> && sizeof(SegmentRow) == 32);

using SegmentId = std::uint32_t;

// Where everything lies. It follows from the arena's size and the segments'.
struct Geometry {
  std::size_t arena_bytes = 0;
  unsigned segment_shift = 0;
  unsigned offset_shift = 0;  // Entries start at multiples of 2^offset_shift, so that 32 bits reach past 4 GiB.
  std::uint32_t segment_count = 0;
  SegmentId first_segment = 0;  // The first that the tables leave free.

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
  // The bytes from `position` to the end of its segment's usable part; 0 outside the pool.
  [[nodiscard]] std::size_t room_at(std::size_t position) const noexcept {
    if (position - pool_start_ >= pool_bytes_) return 0;
    return capacity_ - std::min(position & (segment_bytes() - 1), capacity_);
  }
  // What an entry of this size takes in a segment.
  [[nodiscard]] std::uint32_t footprint(std::size_t entry_bytes) const noexcept {
    return static_cast<std::uint32_t>(round_up(entry_bytes, std::size_t{1} << offset_shift));
  }

 private:
  std::size_t capacity_ = 0;
  std::size_t pool_start_ = 0;
  std::size_t pool_bytes_ = 0;
};

}  // namespace larder::arena
