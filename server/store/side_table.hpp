#pragma once

#include <memory>
#include <vector>

#include "arena/format.hpp"
#include "arena/index.hpp"

namespace larder::server {

// A table of the server's own that lies in segments of the arena, so that its memory counts towards --size. It gets
// those segments one at a time, and only once it is needed. Nobody else reads it, and recovery frees it.
//
// Damage to the arena can put any bytes in a row, so nothing in a row may be used as an index without a check.
template <typename Row>
class SideTable {
 public:
  // The table takes one segment in every `divisor`, but at least one, and at most `max_bytes`.
  SideTable(const arena::Geometry& geometry, std::size_t divisor, std::size_t max_bytes = SIZE_MAX)
      : rows_per_part_(static_cast<std::uint32_t>(geometry.segment_capacity() / sizeof(Row))) {
    if (geometry.segment_count < kMinSegments) return;
    parts_.resize(
        std::max<std::size_t>(1, std::min(geometry.segment_count / divisor, max_bytes / geometry.segment_bytes())));
  }

  [[nodiscard]] bool is_whole() const noexcept { return added_ == parts_.size(); }
  // Takes a segment's bytes. Requires !is_whole().
  void add(std::uint8_t* segment) noexcept {
    Row* const rows = parts_[added_++] = reinterpret_cast<Row*>(segment);
    std::uninitialized_value_construct_n(rows, rows_per_part_);
  }

  // Returns how many rows the table has so far, and how many it will have.
  [[nodiscard]] std::size_t size() const noexcept { return added_ * rows_per_part_; }
  [[nodiscard]] std::size_t whole_size() const noexcept { return parts_.size() * rows_per_part_; }
  [[nodiscard]] Row& operator[](std::size_t i) const noexcept { return parts_[i / rows_per_part_][i % rows_per_part_]; }

  // Returns null if the table does not yet have the segment with this key's row.
  [[nodiscard]] Row* row_for(arena::KeyHash hash) const noexcept {
    const std::uint32_t part = hash.shard(static_cast<std::uint32_t>(parts_.size()));
    return part < added_ ? parts_[part] + hash.bucket(0, rows_per_part_) : nullptr;
  }

 private:
  // Only tests have arenas with fewer segments, and those have none to spare.
  static constexpr std::uint32_t kMinSegments = 32;

  std::uint32_t rows_per_part_;
  std::vector<Row*> parts_;
  std::size_t added_ = 0;
};

}  // namespace larder::server
