#pragma once

#include <string>

#include "arena/entry.hpp"
#include "arena/format.hpp"
#include "arena/index.hpp"
#include "arena/support/base/hash.hpp"

namespace larder::arena {

// Typed access to an arena's memory, which it does not own. Only the server may write through it: everyone else's
// mapping is read-only. The geometry and the seed are private copies, so later damage cannot move a bound.
class Arena {
 public:
  Arena(MutableBytes memory, const Superblock& superblock) noexcept;

  [[nodiscard]] const Superblock& superblock() const noexcept { return superblock_; }
  [[nodiscard]] const Geometry& geometry() const noexcept { return geometry_; }
  [[nodiscard]] std::uint8_t* at(std::size_t position) const noexcept { return base_ + position; }

  [[nodiscard]] Header& header() const noexcept { return *reinterpret_cast<Header*>(base_); }
  [[nodiscard]] Superblock& spare_superblock() const noexcept {
    return *reinterpret_cast<Superblock*>(at(geometry_.arena_bytes - sizeof(Superblock)));
  }
  // Raised after a segment's entries are unlinked and before its bytes are reused.
  [[nodiscard]] std::atomic<std::uint64_t>& sequence(SegmentId segment) const noexcept { return words()[segment]; }
  [[nodiscard]] std::atomic<std::uint64_t>& shard_table(std::uint32_t shard) const noexcept {
    return words()[geometry_.segment_count + shard];
  }
  [[nodiscard]] SegmentRow& row(SegmentId segment) const noexcept {
    return reinterpret_cast<SegmentRow*>(words() + 2 * geometry_.segment_count)[segment];
  }

  [[nodiscard]] KeyHash hash(Bytes key) const noexcept { return {hash_bytes(key, superblock_.hash_seed)}; }
  [[nodiscard]] std::uint32_t shard_of(KeyHash hash) const noexcept { return hash.shard(geometry_.shard_count()); }
  [[nodiscard]] ShardPointer shard_pointer(std::uint32_t shard) const noexcept {
    return {shard_table(shard).load(std::memory_order_acquire)};
  }
  // Empty unless they lie, with their label, within one segment.
  [[nodiscard]] std::span<Bucket> buckets(ShardPointer pointer) const noexcept {
    const std::size_t bytes = sizeof(ShardLabel) + pointer.bucket_count() * sizeof(Bucket);
    if (bytes > geometry_.room_at(pointer.position() - sizeof(ShardLabel))) return {};
    return {reinterpret_cast<Bucket*>(at(pointer.position())), pointer.bucket_count()};
  }
  // The place has buckets.
  [[nodiscard]] ShardLabel& label(ShardPointer pointer) const noexcept {
    return *reinterpret_cast<ShardLabel*>(at(pointer.position() - sizeof(ShardLabel)));
  }
  [[nodiscard]] std::uint64_t label_checksum(std::uint32_t shard, ShardPointer pointer) const noexcept {
    return hash_bytes(object_bytes(pointer.word), superblock_.hash_seed + shard) | 1;
  }
  // Whether the shard's label lies before the buckets at this place.
  [[nodiscard]] bool is_labelled(std::uint32_t shard, ShardPointer pointer) const noexcept {
    return !buckets(pointer).empty() &&
           label(pointer).checksum.load(std::memory_order_acquire) == label_checksum(shard, pointer);
  }

  [[nodiscard]] std::size_t position_of(Offset offset) const noexcept {
    return std::size_t{offset} << geometry_.offset_shift;
  }
  [[nodiscard]] Offset offset_at(std::size_t position) const noexcept {
    return static_cast<Offset>(position >> geometry_.offset_shift);
  }
  [[nodiscard]] SegmentId segment_of(Offset offset) const noexcept { return geometry_.segment_at(position_of(offset)); }

 private:
  [[nodiscard]] std::atomic<std::uint64_t>* words() const noexcept {
    return reinterpret_cast<std::atomic<std::uint64_t>*>(base_ + kHeaderBytes);
  }

  std::uint8_t* base_;
  Geometry geometry_;
  Superblock superblock_;
};

[[nodiscard]] Superblock make_superblock(const Geometry& geometry, std::uint64_t hash_seed,
                                         const BootId& boot_id) noexcept;

// The identity of the arena in `file`, from the spare copy if the first is damaged. Throws if the file is foreign,
// truncated or of a newer format; `path` is for the message.
[[nodiscard]] Superblock read_superblock(Bytes file, const std::string& path);

}  // namespace larder::arena
