#pragma once

#include <vector>

#include "server/store/buckets.hpp"
#include "server/store/segments.hpp"

namespace larder::server {

// This is the server's private record of a shard.
struct Shard {
  arena::ShardPointer pointer = arena::ShardPointer::unallocated();
  std::uint32_t entries = 0;
};

// Keeps each shard as large as its keys need and no larger. It resizes or moves a shard by writing a whole copy and
// then swapping the shard pointer. Growing and shrinking require a free segment for that copy.
class IndexWriter {
 public:
  IndexWriter(const arena::Arena& arena, Segments& segments, std::vector<Shard> shards);

  [[nodiscard]] Buckets buckets(std::uint32_t shard) const noexcept {
    return Buckets(arena_.buckets(shards_[shard].pointer));
  }
  [[nodiscard]] Buckets buckets(KeyHash hash) const noexcept { return buckets(arena_.shard_of(hash)); }

  [[nodiscard]] bool link(KeyHash hash, Offset offset) noexcept {
    if (!buckets(hash).link(hash, offset)) return false;
    ++shards_[arena_.shard_of(hash)].entries;
    return true;
  }
  void unlink(KeyHash hash, SlotRef ref) noexcept { unlink(arena_.shard_of(hash), hash, ref); }
  // A damaged entry has no key to hash, so the overflow counts that it raised stay too high.
  void unlink_damaged(std::uint32_t shard, SlotRef ref) noexcept { unlink(shard, {}, {ref.bucket, ref.slot, 0}); }

  [[nodiscard]] bool is_full(std::uint32_t shard) const noexcept {
    return shards_[shard].entries * 100 >=
           shards_[shard].pointer.bucket_count() * arena::kSlotsPerBucket * kMaxLoadPercent;
  }
  // Returns false if the shard is already as large as a shard can be.
  bool grow(std::uint32_t shard, Time now);
  // Shrinks one shard that is mostly empty. Returns false if there is none.
  bool shrink_one(Time now);
  // Moves every shard out of a closed segment. If `keep` is false, it drops those shards and so loses their entries.
  void evacuate(SegmentId segment, bool keep, Time now);

  // An entry takes this many bytes of the index, at the load that the index aims for.
  static constexpr double kBytesPerEntry = 6.5;

 private:
  // Past this load, misses read ever more buckets as keys come and go.
  static constexpr std::uint32_t kMaxLoadPercent = 87;

  struct IndexedKey {
    KeyHash hash;
    Offset offset;
  };

  void unlink(std::uint32_t shard, KeyHash hash, SlotRef ref) noexcept {
    buckets(shard).unlink(hash, ref);
    std::uint32_t& entries = shards_[shard].entries;
    entries -= entries != 0 ? 1 : 0;
  }
  [[nodiscard]] std::uint32_t buckets_when_arena_is_full() const noexcept;
  void rebuild(std::uint32_t shard, std::uint32_t bucket_count, Time now);
  void install(std::uint32_t shard, Bytes label_and_buckets, Time now);
  void swap_pointer(std::uint32_t shard, arena::ShardPointer pointer) noexcept;

  const arena::Arena& arena_;
  Segments& segments_;
  std::vector<Shard> shards_;
  std::uint32_t next_to_shrink_ = 0;
  std::vector<IndexedKey> keys_;
};

}  // namespace larder::server
