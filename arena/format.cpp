#include "arena/format.hpp"

#include <algorithm>

#include "arena/support/base/error.hpp"
#include "arena/support/base/hash.hpp"

namespace larder::arena {
namespace {

// A segment of this size, 128 KiB, holds any entry. With 512 or more segments, the open and spare ones are under 1% of
// the arena.
constexpr unsigned kDefaultSegmentShift = 17;
constexpr unsigned kMaxSegmentShift = 21;
// Only tests use segments this small, so that a few inserts fill an arena.
constexpr unsigned kMinSegmentShift = 10;
// Every lookup reads the shard table and a sequence, so both tables should be small enough to stay in the CPU's cache.
constexpr std::size_t kPreferredSegments = 1024;
constexpr std::size_t kMinPoolSegments = 8;
constexpr double kMillion = 1e6;

}  // namespace

std::uint64_t Superblock::expected_checksum() const noexcept {
  return hash_bytes(object_bytes(*this).first(offsetof(Superblock, checksum)));
}

std::optional<HitRatios> Header::estimates() const noexcept {
  HitRatios ratios{};
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    const std::uint32_t millionths = hit_ratios[i].load(std::memory_order_relaxed) - 1;
    if (millionths > kMillion) return std::nullopt;
    ratios[i] = millionths / kMillion;
  }
  return ratios;
}

void Header::set_estimates(const HitRatios& ratios) noexcept {
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    hit_ratios[i].store(static_cast<std::uint32_t>(ratios[i] * kMillion) + 1, std::memory_order_relaxed);
  }
}

std::string_view state_name(SegmentState state) noexcept {
  switch (state) {
    case SegmentState::free: return "free";
    case SegmentState::probation: return "probation";
    case SegmentState::main: return "main";
    case SegmentState::index: return "index";
    case SegmentState::tables: return "tables";
  }
  return "damaged";
}

Geometry::Geometry(std::size_t bytes, unsigned shift) noexcept
    : arena_bytes(bytes),
      segment_shift(shift),
      offset_shift(static_cast<unsigned>(std::bit_width((bytes - 1) >> 32))),
      segment_count(static_cast<std::uint32_t>(bytes >> shift)),
      capacity_((std::size_t{1} << shift) - kSegmentTailBytes) {
  const std::size_t table_bytes = kHeaderBytes + segment_count * (2 * sizeof(std::uint64_t) + sizeof(SegmentRow));
  first_segment = segment_at(round_up(table_bytes, segment_bytes()));
  if (bytes >= kMinArenaBytes) sample_bound = UINT64_MAX / bytes * kSampleBytes;
  pool_start_ = start_of(first_segment);
  pool_bytes_ = bytes - std::min(bytes, pool_start_);
}

Geometry Geometry::for_size(std::size_t bytes) {
  if (bytes < kMinArenaBytes || bytes > kMaxArenaBytes) {
    throw Error("an arena cannot have " + std::to_string(bytes) + " bytes; choose a size from 8M to 64G");
  }
  bytes -= bytes % kArenaStepBytes;
  unsigned shift = kDefaultSegmentShift;
  while (shift < kMaxSegmentShift && bytes >> shift > kPreferredSegments) ++shift;
  return {bytes, shift};
}

bool Geometry::is_possible(std::size_t bytes, unsigned shift) noexcept {
  if (shift < kMinSegmentShift || shift > kMaxSegmentShift || bytes == 0 || bytes > kMaxArenaBytes) return false;
  const Geometry geometry(bytes, shift);
  return bytes % geometry.segment_bytes() == 0 && geometry.segment_count >= geometry.first_segment + kMinPoolSegments;
}

}  // namespace larder::arena
