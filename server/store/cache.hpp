#pragma once

#include <memory>

#include "arena/ring.hpp"
#include "server/host/arena_file.hpp"
#include "server/store/recent_purges.hpp"
#include "server/store/renewal_schedule.hpp"
#include "server/store/size_estimator.hpp"

namespace larder::server {

// Holds one message from a ring, after it has been checked.
struct Message {
  arena::MessageKind kind;
  arena::Heat level;
  std::uint32_t detail;       // See arena::MessageHeader.
  arena::KeyHash hash;        // A hit brings its hash. For other kinds, Cache::apply() fills it in.
  const std::uint8_t* entry;  // This is null for a hit.
  arena::RenewalTerms terms;  // Only a renewable insert has a budget here.
};

// A generation is an arena's file and its writer. Each resize makes a new one.
struct Generation {
  Generation(std::shared_ptr<ArenaFile> arena_file, Time now)
      : file(std::move(arena_file)), store(file->arena(), now) {}
  // This is for an arena with no file, as in a simulation. It cannot be resized.
  Generation(const arena::Arena& arena, Time now) : store(arena, now) {}

  std::shared_ptr<ArenaFile> file;  // A snapshot in progress may keep it mapped for longer.
  Store store;
  SizeEstimator estimator{store};
  RenewalSchedule renewals{store};
};

// Applies clients' messages to the arena that they read and, during a resize, to its successor too.
class Cache {
 public:
  explicit Cache(std::unique_ptr<Generation> current);

  [[nodiscard]] Store& store() const noexcept { return current_->store; }
  [[nodiscard]] SizeEstimator& estimator() const noexcept { return current_->estimator; }
  [[nodiscard]] RenewalSchedule& renewals() const noexcept { return current_->renewals; }
  [[nodiscard]] const std::shared_ptr<ArenaFile>& file() const noexcept { return current_->file; }

  void apply(std::span<Message> messages, Time now);
  void erase(std::span<const std::string_view> keys);
  // From now on, refuses inserts in the range whose miss came earlier.
  void begin_purge(arena::KeyRange range);

  // Requires a successor with the same hash seed. It gets every insert and erase until it takes over or is dropped.
  void set_successor(std::unique_ptr<Generation> successor) noexcept { successor_ = std::move(successor); }
  [[nodiscard]] Store* successor() const noexcept { return successor_ ? &successor_->store : nullptr; }
  // Publishes the successor, and returns the old generation, which takes long to free. Of the entries that the
  // successor lacks, `expired` count as expired and the rest as evicted.
  [[nodiscard]] std::unique_ptr<Generation> switch_to_successor(std::uint64_t expired);

 private:
  void apply(const Message& message, Time now);
  void apply_report(const Message& message, Time now) const;
  void apply_insert(const Message& message, Time now);
  void erase(Bytes key, KeyHash hash);

  std::unique_ptr<Generation> current_;
  std::unique_ptr<Generation> successor_;
  RecentPurges recent_purges_;
};

}  // namespace larder::server
