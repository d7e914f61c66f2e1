#pragma once

#include <chrono>
#include <functional>

#include "server/store/renewal_budget.hpp"
#include "server/store/store.hpp"

namespace larder::server {

// Chooses the entries to renew; see arena/renewal_queue.hpp. It keeps a record of the demand for each renewable key,
// which outlives the key's entry. When there are more keys than records, the most popular ones keep theirs.
class RenewalSchedule {
 public:
  // Hands a key to a client with these terms. Returns false if none can take it.
  using Offer = std::function<bool(const arena::RenewalTerms&, Bytes key)>;

  explicit RenewalSchedule(Store& store) : store_(store), table_(store.arena().geometry(), kDivisor, kMaxBytes) {}

  void prefetch(KeyHash hash) const noexcept;
  // Call it after the store has taken a renewable entry. This may move or evict entries.
  void record_insert(KeyHash hash, const arena::RenewalTerms& terms, Time now);
  // Charges for fetches that a client has repeated, because its upstream had nothing newer.
  void record_repeats(const arena::RenewalTerms& terms, std::uint32_t count) noexcept;

  // Offers the keys that are in the last second of their life and worth renewing. Each second's offers are spread over
  // its first part, so call it many times a second. `into_second` is how much of `now` has passed.
  void sweep(Time now, std::chrono::milliseconds into_second, const Offer& offer);

 private:
  // The records take this share of the arena. The cap bounds the time of a sweep.
  static constexpr std::size_t kDivisor = 64;
  static constexpr std::size_t kMaxBytes = 64 * kMiB;
  static constexpr std::size_t kMaxGroups = 32;

  enum class State : std::uint8_t {
    unused,
    living,   // The entry's hits are being counted.
    offered,  // Its life has ended, and a client is renewing it.
    lapsed,   // Its life has ended, and the next lookup will be a miss.
  };

  struct Record {
    std::uint64_t hash;
    Time expires_at;
    // The key had about this many lookups in its last few lifetimes.
    float lookups;
    float lifetimes;
    State state;
    std::uint8_t group;
    arena::Heat heat_at_birth;
    std::uint8_t charged_percent;  // This much of the present life's fetch has counted as extra. It is 0 after a miss.

    // Most keys are rare, so a short history counts as if it had begun with two lifetimes without a lookup.
    [[nodiscard]] double demand() const noexcept { return lookups / (lifetimes + 2); }
    [[nodiscard]] double worth(Time now) const noexcept;
    void observe(double more_lookups, double more_lifetimes) noexcept;
  };
  using Row = std::array<Record, 8>;

  [[nodiscard]] std::uint8_t group_of(const arena::RenewalTerms& terms, Time now) noexcept;
  [[nodiscard]] RenewalBudget& budget_of(const Record& record) noexcept { return budgets_[record.group % kMaxGroups]; }
  [[nodiscard]] static Record* admit(Row& row, KeyHash hash, arena::Heat heat, Time now) noexcept;
  double end_life(Record& record, arena::Heat heat) noexcept;
  void consider(Record& record, Time now, const Offer& offer);

  Store& store_;
  SideTable<Row> table_;
  std::array<RenewalBudget, kMaxGroups> budgets_;
  std::array<Time, kMaxGroups> used_at_{};
  Time swept_second_ = 0;
  std::size_t swept_rows_ = 0;
};

}  // namespace larder::server
