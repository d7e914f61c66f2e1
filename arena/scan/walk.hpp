#pragma once

#include <memory>
#include <vector>

#include "arena/lookup.hpp"

namespace larder::arena {

// Reads an arena one shard at a time, as any reader would, whether or not a server is writing to it.
//
// It follows the index, so an entry that stays cached for the whole walk is seen exactly once, even if it moves. Keys
// are spread over the shards at random, so any few shards are a fair sample. It uses about one segment of memory.
class Walker {
 public:
  struct Visit {
    Entry entry;  // It may have expired, and its checksum has not been checked.
    Offset offset;
    std::uint32_t bucket;
    std::uint32_t slot;
  };

  explicit Walker(const Arena& arena);

  // Returns copies of the shard's entries, which are valid until the next call.
  [[nodiscard]] std::span<const Visit> read(std::uint32_t shard);

  // These describe the shard that was read last.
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
