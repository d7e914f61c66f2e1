#pragma once

#include <memory>
#include <vector>

#include "arena/lookup.hpp"

namespace larder::arena {

// Reads an arena one shard at a time, live or not, as any reader would.
//
// It follows the index, because a walk of the segments would miss entries on the move: an entry that stays cached for
// the whole walk is seen exactly once. Shards hold keys at random, so any few of them are a fair sample. Memory use is
// about one segment.
class Walker {
 public:
  struct Visit {
    Entry entry;  // Expired ones too. Not checked against its checksum.
    Offset offset;
    std::uint32_t bucket;
    std::uint32_t slot;
  };

  explicit Walker(const Arena& arena);

  // Copies of the shard's entries, good until the next call.
  [[nodiscard]] std::span<const Visit> read(std::uint32_t shard);

  // About the shard that was read last.
  [[nodiscard]] ShardPointer pointer() const noexcept { return pointer_; }
  [[nodiscard]] std::size_t damaged_slots() const noexcept { return damaged_slots_; }

  template <typename Visitor>
  void for_each(const Visitor& visitor) {
    for (std::uint32_t shard = 0; shard < arena_.geometry().shard_count(); ++shard) {
      for (const Visit& visit : read(shard)) visitor(visit);
    }
  }

 private:
  struct Copied {
    std::size_t start;
    Offset offset;
    std::uint32_t bucket;
    std::uint32_t slot;
  };

  void copy_shard();
  void copy_slot(const Bucket& bucket, std::uint32_t bucket_number, std::uint32_t slot);

  Arena arena_;
  ShardPointer pointer_;
  std::size_t damaged_slots_ = 0;
  std::unique_ptr<EntryBuffer> buffer_;
  std::vector<std::uint8_t> bytes_;
  std::vector<Copied> copied_;
  std::vector<Visit> visits_;
};

}  // namespace larder::arena
