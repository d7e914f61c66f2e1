#pragma once

#include <string>

#include "arena/entry.hpp"
#include "arena/format.hpp"
#include "arena/index.hpp"
#include "arena/support/base/hash.hpp"

namespace larder::arena {

// Gives typed access to an arena's memory, which it does not own. Only the server may write through it; every other
// process maps the arena read-only. It keeps private copies of the geometry and the hash seed, so later damage to the
// file cannot defeat a bounds check.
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
  // The server raises a segment's sequence after it unlinks the segment's entries, and before it reuses their bytes.
  [[nodiscard]] std::atomic<std::uint64_t>& sequence(SegmentId segment) const noexcept { return words()[segment]; }
  // Returns the word of the shard table that holds this shard's ShardPointer.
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
  // Returns the shard's buckets, or an empty span unless they and their label lie within one segment.
  [[nodiscard]] std::span<Bucket> buckets(ShardPointer pointer) const noexcept {
    const std::size_t bytes = sizeof(ShardLabel) + pointer.bucket_count() * sizeof(Bucket);
    if (bytes > geometry_.room_at(pointer.position() - sizeof(ShardLabel))) return {};
    return {reinterpret_cast<Bucket*>(at(pointer.position())), pointer.bucket_count()};
  }
  // Requires !buckets(pointer).empty().
  [[nodiscard]] ShardLabel& label(ShardPointer pointer) const noexcept {
    return *reinterpret_cast<ShardLabel*>(at(pointer.position() - sizeof(ShardLabel)));
  }
  [[nodiscard]] std::uint64_t label_checksum(std::uint32_t shard, ShardPointer pointer) const noexcept {
    return hash_bytes(object_bytes(pointer.word), superblock_.hash_seed + shard) | 1;
  }
  // Returns whether a valid label of this shard lies before the buckets that `pointer` names.
  [[nodiscard]] bool is_labelled(std::uint32_t shard, ShardPointer pointer) const noexcept {
    return !buckets(pointer).empty() &&
           label(pointer).checksum.load(std::memory_order_acquire) == label_checksum(shard, pointer);
  }

  // A position counts bytes from the start of the file. An Offset is the 32-bit form of a position that a slot holds.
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

// Returns the superblock of the arena in `file`, from the spare copy if the first is damaged. Throws if the file is not
// an arena, is truncated or has another format. `path` is only for the error message.
[[nodiscard]] Superblock read_superblock(Bytes file, const std::string& path);

}  // namespace larder::arena
