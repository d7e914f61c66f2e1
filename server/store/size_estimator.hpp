#pragma once

#include "server/store/store.hpp"

namespace larder::server {

// Estimates the hit ratio that the cache would have at other sizes, by miniature simulation (Waldspurger and others,
// 2017). For each size, a small model runs the store's policy on the lookups of a sample of the keys. The models'
// misses are compared with each other, and that ratio is applied to the real misses, so errors that they share cancel
// out.
class SizeEstimator {
 public:
  explicit SizeEstimator(Store& store) : store_(store), table_(store.arena().geometry(), SIZE_MAX) {}

  [[nodiscard]] bool samples(KeyHash hash) const noexcept { return hash.bits < store_.arena().geometry().sample_bound; }

  // These two require samples(hash). Call them after the store has had the same news. They may move or evict entries.
  void record_lookup(KeyHash hash, bool was_hit, arena::Heat level, Time now);
  void record_insert(KeyHash hash, Time now);

  // Writes the estimates to the arena's header. Call it about once a second, with the arena's counters up to date.
  void publish(Time now) noexcept;

 private:
  static constexpr std::size_t kModels = arena::kEstimatedSizes.size();
  // The largest model and its ghosts fit in this many records, unless the entries are tiny.
  static constexpr std::size_t kMaxRecords = 2700;

  enum class Place : std::uint8_t { absent, probation, main, ghost };

  // A key's state in one model.
  struct Copy {
    Time expires_at;
    std::uint32_t order;  // This is its position in its queue, or among the ghosts.
    Place place;
    arena::Heat heat;
    std::uint8_t had_expired;  // These two describe a ghost.
    std::uint8_t was_in_main;

    [[nodiscard]] bool is_cached() const noexcept { return place == Place::probation || place == Place::main; }
  };

  struct Record {
    std::uint32_t key;             // These are the low bits of the hash.
    std::uint32_t bytes : 20;      // This is 0 until the key has been stored.
    std::uint32_t has_missed : 1;  // The real cache has had a miss, so its next insert is no refresh.
    Seconds ttl;
    std::array<Copy, kModels> copies;
  };

  struct Model {
    QueueBalance balance;
    std::uint32_t appends = 0;
    std::uint32_t drops = 0;
    double misses = 0;
  };

  // Describes what a model holds.
  struct Survey {
    std::uint64_t entries = 0;
    double share = 0;  // These two are parts of the model's room.
    double main_share = 0;
    Copy* oldest_in_probation = nullptr;
    Copy* oldest_in_main = nullptr;
    Copy* expendable = nullptr;  // The store would drop this one before it evicts any.
  };

  [[nodiscard]] std::span<Record> records() const noexcept {
    return {record_count_ != 0 ? &table_[0] : nullptr, record_count_};
  }
  void start(Time now);
  [[nodiscard]] Record* record_for(KeyHash hash) noexcept;
  void describe(Record& record, const arena::Entry& entry, Time now) const noexcept;
  void insert(Record& record, std::size_t model, Time now) noexcept;
  [[nodiscard]] Survey survey(std::size_t model, Time now) const noexcept;
  void make_room(std::size_t model, Time now) noexcept;

  Store& store_;
  SideTable<Record> table_;
  std::size_t record_count_ = 0;
  std::array<Model, kModels> models_;

  // The real cache's recent lookups and misses, and its counters when those were last updated.
  double lookups_ = 0;
  double misses_ = 0;
  std::optional<std::array<std::uint64_t, 2>> counters_seen_;
  Time halved_at_ = 0;
};

}  // namespace larder::server
