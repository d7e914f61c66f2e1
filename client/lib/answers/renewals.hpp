#pragma once

#include <chrono>
#include <deque>
#include <unordered_map>

#include "client/lib/answers/lookup.hpp"
#include "client/lib/cache/handle.hpp"

namespace larder::dns {

// Turns the keys that larderd hands out for renewal into queries, and learns when to ask them.
//
// A key comes in the last second of its answer's life. An upstream that is a cache has nothing newer then, since its
// own copy expires with ours. So a renewal has up to kRounds rounds, one second apart, and ends with the first response
// that outlasts the old answer. A round that seldom succeeds is skipped, apart from an occasional probe.
class Renewals {
 public:
  Renewals(cache::Handle& handle, const Settings& settings) noexcept : handle_(handle), settings_(settings) {}

  // Sets the lookup's query and `expires_at` for the next fetch. Returns false if none is due.
  [[nodiscard]] bool next(Lookup& lookup, std::chrono::milliseconds now);
  // Call it for each answer that an upstream gives, even if that is not stored.
  void record_response(Bytes key, Time expires_at) noexcept;

  // Returns false while the upstream is seen to have nothing newer before an answer expires.
  [[nodiscard]] bool early_fetch_pays() const noexcept { return success_[0] >= kLeastSuccess; }

 private:
  static constexpr std::size_t kRounds = 4;
  static constexpr double kLeastSuccess = 0.4;

  struct Renewal {
    std::string key;
    Time expires_at;
    arena::Epoch epoch;
    std::uint8_t round = 0;
    bool has_asked = false;
    bool awaits_response = false;
  };
  struct Due {
    std::chrono::milliseconds at;
    std::uint64_t id;
  };

  [[nodiscard]] std::optional<Time> expiry_of(Bytes key, Time now) noexcept;
  [[nodiscard]] std::optional<std::uint64_t> begin(Bytes key, Time now);
  [[nodiscard]] bool resume(std::uint64_t id, Time now) noexcept;
  [[nodiscard]] bool take_round(std::uint64_t id, Lookup& lookup, std::chrono::milliseconds now);
  [[nodiscard]] bool is_worth_asking(std::size_t round) noexcept;
  [[nodiscard]] std::optional<Query> query_for(Bytes key) const;

  cache::Handle& handle_;
  const Settings& settings_;
  std::unordered_map<std::uint64_t, Renewal> open_;  // The id of a renewal is a hash of its key.
  std::deque<Due> due_;                              // Each open renewal is here once, in order of time.
  std::array<double, kRounds> success_{1, 1, 1, 1};  // This is each round's recent rate of success.
  std::array<unsigned, kRounds> skipped_{};
};

}  // namespace larder::dns
