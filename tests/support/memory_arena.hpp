#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "arena/lookup.hpp"
#include "server/host/arena_file.hpp"
#include "server/store/store.hpp"

namespace larder::test {

inline constexpr Time kStart = kBootTime + 1000;

// Holds an arena and its writer in this process's own memory, for tests that set the time.
class MemoryArena {
 public:
  explicit MemoryArena(const arena::Geometry& geometry, std::uint64_t hash_seed = 1)
      : memory_(geometry.arena_bytes / sizeof(arena::Bucket)),
        arena_({reinterpret_cast<std::uint8_t*>(memory_.data()), geometry.arena_bytes},
               arena::make_superblock(geometry, hash_seed, current_boot_id())) {
    server::format_arena(arena_);
    restart(kStart);
  }

  void restart(Time now) { store_.emplace(arena_, now); }

  bool put(const std::string& key, const std::string& value, Time discard_at = kLastTime, Time now = kStart) {
    return store_->put({text_bytes(key), text_bytes(value), discard_at}, now);
  }
  // Looks the key up as a reader would, expired or not.
  [[nodiscard]] std::optional<arena::Entry> find(const std::string& key) {
    if (!arena::find(arena_, text_bytes(key), arena_.hash(text_bytes(key)), *buffer_)) return std::nullopt;
    return buffer_->entry();
  }
  // Applies a hit that the reader is sure to report.
  bool hit(const std::string& key) {
    if (!find(key)) return false;
    store_->record_hit(arena_.hash(text_bytes(key)), buffer_->offset(), arena::kMaxHeat);
    return true;
  }

  [[nodiscard]] const arena::Arena& arena() const { return arena_; }
  [[nodiscard]] server::Store& store() { return *store_; }
  [[nodiscard]] std::uint64_t count(arena::Counter counter) const { return arena_.header().count(counter); }

 private:
  std::vector<arena::Bucket> memory_;  // Buckets give it the right alignment.
  arena::Arena arena_;
  std::optional<server::Store> store_;
  std::unique_ptr<arena::EntryBuffer> buffer_ = std::make_unique<arena::EntryBuffer>();
};

}  // namespace larder::test
