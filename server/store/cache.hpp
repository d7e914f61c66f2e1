#pragma once

#include <memory>

#include "arena/ring.hpp"
#include "server/host/arena_file.hpp"
#include "server/store/recent_purges.hpp"
#include "server/store/store.hpp"

namespace larder::server {

struct Message {
  arena::MessageKind kind;
  arena::Heat level;
  std::uint32_t detail;       // As in the header.
  arena::KeyHash hash;        // Known here only for a hit.
  const std::uint8_t* entry;  // Checked. Null for a hit.
};

// An arena's file and its writer.
struct Generation {
  Generation(std::shared_ptr<ArenaFile> arena_file, Time now)
      : file(std::move(arena_file)), store(file->arena(), now) {}

  std::shared_ptr<ArenaFile> file;  // A snapshot in progress may keep it mapped for longer.
  Store store;
};

// What clients' messages change: the arena that they read and, during a resize, its successor too.
class Cache {
 public:
  explicit Cache(std::unique_ptr<Generation> current);

  [[nodiscard]] Store& store() const noexcept { return current_->store; }
  [[nodiscard]] const std::shared_ptr<ArenaFile>& file() const noexcept { return current_->file; }

  void apply(std::span<Message> messages, Time now);
  void erase(std::span<const std::string_view> keys);
  // From now on, refuses inserts in the range whose miss came earlier.
  void begin_purge(arena::KeyRange range);

  // The successor has the same hash seed. It gets every insert and erase until it takes over or is dropped.
  void set_successor(std::unique_ptr<Generation> successor) noexcept { successor_ = std::move(successor); }
  [[nodiscard]] Store* successor() const noexcept { return successor_ ? &successor_->store : nullptr; }
  // Of the entries that the successor lacks, `expired` had expired. The rest count as evicted. Returns the old
  // arena, since freeing it takes long.
  [[nodiscard]] std::unique_ptr<Generation> switch_to_successor(std::uint64_t expired);

 private:
  void apply(const Message& message, Time now);
  void erase(Bytes key, KeyHash hash);

  std::unique_ptr<Generation> current_;
  std::unique_ptr<Generation> successor_;
  RecentPurges recent_purges_;
};

}  // namespace larder::server
