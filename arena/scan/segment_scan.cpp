#include "arena/scan/segment_scan.hpp"

#include <future>
#include <thread>
#include <vector>

#include "arena/scan/walk.hpp"

namespace larder::arena {
namespace {

// One core cannot use all of the memory's bandwidth, but more than a few threads would take bandwidth from the
// resolvers.
constexpr unsigned kMaxScanThreads = 4;
constexpr unsigned kMaxScanPasses = 100;
// A chunk is copied out of the arena in one piece, and then parsed while it is in the CPU's L1 cache.
constexpr std::size_t kScanChunkBytes = 8 * kKiB;

// An extent is the part of one segment that a pass has to read.
struct Extent {
  SegmentId segment = 0;
  std::uint64_t sequence = 0;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  bool has_dead_entries = false;
};

class SegmentScan {
 public:
  SegmentScan(const Arena& arena, const EntryVisitor& visitor)
      : arena_(arena), visitor_(visitor), last_read_(arena.geometry().segment_count) {}

  // Returns false if it cannot be sure that it saw every entry.
  bool run(const std::function<void(double)>& progress) {
    // The server may move an entry to a position that a pass has already read. So passes repeat, each over only the new
    // bytes, until the server moves nothing during one.
    for (unsigned pass = 0; pass < kMaxScanPasses; ++pass) {
      const std::uint64_t moves_before = moves();
      if (!read_all(unread_extents(), pass == 0 ? progress : nullptr)) return false;
      if (moves() == moves_before) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] std::uint64_t moves() const noexcept {
    std::atomic_thread_fence(std::memory_order_acquire);
    const std::uint64_t count = arena_.header().count(Counter::moved);
    std::atomic_thread_fence(std::memory_order_acquire);
    return count;
  }

  std::vector<Extent> unread_extents() {
    std::vector<Extent> extents;
    const Geometry& geometry = arena_.geometry();
    for (SegmentId segment = geometry.first_segment; segment < geometry.segment_count; ++segment) {
      const SegmentRow& row = arena_.row(segment);
      const std::uint64_t sequence = arena_.sequence(segment).load(std::memory_order_acquire);
      const SegmentState state = row.state.load(std::memory_order_acquire);
      if (state == SegmentState::free || state == SegmentState::index || state == SegmentState::tables) continue;
      const std::uint32_t filled = std::min(row.filled_bytes.load(std::memory_order_acquire),
                                            static_cast<std::uint32_t>(geometry.segment_capacity()));
      Extent& last = last_read_[segment];
      const std::uint32_t begin = last.sequence == sequence ? last.end : 0;
      if (begin >= filled) continue;
      last = extents.emplace_back(Extent{segment, sequence, begin, filled, row.live_bytes.load() != filled});
    }
    return extents;
  }

  [[nodiscard]] bool read_all(const std::vector<Extent>& extents, const std::function<void(double)>& progress) const {
    constexpr std::size_t kExtentsPerThread = 16;
    std::atomic<std::size_t> next = 0;
    const auto work = [&](bool reports) {
      std::vector<std::uint64_t> buffer((kMaxEntryBytes + 2 * EntryBuffer::kSlackBytes) / sizeof(std::uint64_t));
      for (std::size_t i = next++; i < extents.size(); i = next++) {
        if (!read(extents[i], buffer)) return false;
        if (reports && progress) progress(static_cast<double>(i) / static_cast<double>(extents.size()));
      }
      return true;
    };
    const std::size_t threads = std::min<std::size_t>(
        {kMaxScanThreads, std::thread::hardware_concurrency(), extents.size() / kExtentsPerThread});
    std::vector<std::future<bool>> helpers;
    // With the default launch policy, a thread that cannot be started is no error: its share runs on this thread.
    for (std::size_t i = 1; i < threads; ++i) helpers.push_back(std::async(work, false));
    bool whole = work(true);
    for (std::future<bool>& helper : helpers) whole &= helper.get();
    return whole;
  }

  // Returns false if damage may have hidden some entries.
  [[nodiscard]] bool read(const Extent& extent, std::span<std::uint64_t> buffer) const {
    const Geometry& geometry = arena_.geometry();
    const std::size_t end = geometry.start_of(extent.segment) + extent.end;
    std::size_t chunk_bytes = kScanChunkBytes;
    for (std::size_t position = geometry.start_of(extent.segment) + extent.begin; position < end;) {
      const std::size_t chunk_start = position;
      const Bytes chunk = copy_chunk(position, std::min(chunk_bytes, end - position), buffer);
      // Pairs with the server's fence after it raises a sequence, as in copy_entry().
      std::atomic_thread_fence(std::memory_order_acquire);
      // If the segment was reused, its surviving entries were counted as moved, so another pass will find them.
      if (arena_.sequence(extent.segment).load(std::memory_order_relaxed) != extent.sequence) return true;

      while (position < chunk_start + chunk.size()) {
        const Entry entry(&chunk[position - chunk_start]);
        if (position + entry.size() > chunk_start + chunk.size()) break;
        prefetch_lines(arena_.at(0), position + kScanChunkBytes, kUsualEntryLines);
        // Recovery checks only live entries, so a dead one may have a damaged size that would skip a live one.
        if (entry.key().empty() || (extent.has_dead_entries && !entry.intact())) return false;
        visitor_(entry, arena_.offset_at(position));
        position += geometry.footprint(entry.size());
      }
      // A chunk of the largest size holds any entry, so an entry that does not fit in one is damaged.
      if (position == chunk_start && chunk_bytes == kMaxEntryBytes) return false;
      chunk_bytes = position == chunk_start ? kMaxEntryBytes : kScanChunkBytes;
    }
    return true;
  }

  // Copies by aligned atomic loads, and may read up to 64 bytes too much, as EntryBuffer does.
  [[nodiscard]] Bytes copy_chunk(std::size_t position, std::size_t size, std::span<std::uint64_t> to) const noexcept {
    const std::size_t skew = position % 8;
    const auto* from = reinterpret_cast<const std::atomic<std::uint64_t>*>(arena_.at(position - skew));
    for (std::size_t word = 0; word * 8 < skew + size; word += 8) {
#pragma GCC unroll 8
      for (std::size_t i = 0; i < 8; ++i) to[word + i] = from[word + i].load(std::memory_order_relaxed);
    }
    return {reinterpret_cast<const std::uint8_t*>(to.data()) + skew, size};
  }

  const Arena& arena_;
  const EntryVisitor& visitor_;
  std::vector<Extent> last_read_;  // This is indexed by segment.
};

}  // namespace

void scan_segments(const Arena& arena, const EntryVisitor& visitor, const std::function<void(double)>& progress) {
  if (SegmentScan(arena, visitor).run(progress)) return;
  Walker(arena).for_each([&](const Walker::Visit& visit) { visitor(visit.entry, visit.offset); });
}

}  // namespace larder::arena
