#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "client/cli/inspect/sample.hpp"
#include "client/lib/dns/wire.hpp"

namespace larder::cli {

struct HotName {
  std::string name;  // The name is in wire form.
  dns::Type type{};
  std::string tag;
  std::uint64_t hits = 0;
  double rate = 0;  // This is the recent number of hits a second.
};

// Watches the hottest few thousand entries, for `larder top`.
//
// An entry's heat is a logarithmic count of its hits. It only rises, so it shows what has been hot. What is hot now is
// what gains heat between two readings. A step up from heat h stands for 2^h hits, so a rate is right on average, but
// coarse for one name at one time.
class HotNames {
 public:
  // Walks the arena for more entries to watch, from where the last search ended. Returns what all searches have
  // covered.
  Coverage search(const arena::Arena& arena, const WalkLimit& limit);
  // Reads the heat of the watched entries again, and forgets those that have left the cache. It does not walk the
  // arena.
  void update_heat(const arena::Arena& arena);

  [[nodiscard]] std::vector<HotName> hottest(std::size_t count) const;
  [[nodiscard]] std::vector<HotName> rising(std::size_t count) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Watched {
    HotName name;
    Clock::time_point seen_at;
    // Both sums decay with time, so their ratio is a recent rate.
    double gained_hits = 0;
    double watched_seconds = 0;

    void note(arena::Heat heat, Clock::time_point now);
  };

  // Keeps the `count` hottest entries, and returns the highest heat among those that it drops.
  arena::Heat trim_to(std::size_t count);
  template <typename Score>
  [[nodiscard]] std::vector<HotName> best(std::size_t count, const Score& score) const;

  std::unordered_map<std::string, Watched> watched_;
  std::uint64_t shards_read_ = 0;
  // If the last search covered the whole arena, these are its time and the highest heat of any entry that it left out.
  std::optional<Clock::time_point> searched_at_;
  arena::Heat floor_ = 0;
};

}  // namespace larder::cli
