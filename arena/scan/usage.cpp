#include "arena/scan/usage.hpp"

namespace larder::arena {

Usage measure_usage(const Arena& arena) noexcept {
  const Geometry& geometry = arena.geometry();
  Usage usage;
  usage.table_bytes = geometry.start_of(geometry.first_segment);
  for (SegmentId segment = geometry.first_segment; segment < geometry.segment_count; ++segment) {
    const SegmentRow& row = arena.row(segment);
    if (row.state.load() == SegmentState::tables) {
      usage.table_bytes += geometry.segment_bytes();
      continue;
    }
    // The server may be updating the row, so each figure is capped by the one before.
    const std::uint64_t filled = std::min<std::uint64_t>(row.filled_bytes.load(), geometry.segment_capacity());
    const std::uint64_t live = std::min<std::uint64_t>(row.live_bytes.load(), filled);
    const std::uint64_t expired = std::min<std::uint64_t>(row.expired_bytes.load(), live);
    usage.entries += row.entries.load();
    (row.state.load() == SegmentState::index ? usage.index_bytes : usage.live_bytes) += live - expired;
    usage.expired_bytes += expired;
    usage.dead_bytes += filled - live;
    usage.free_bytes += geometry.segment_bytes() - filled;
  }
  return usage;
}

}  // namespace larder::arena
