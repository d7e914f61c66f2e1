#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "client/cli/inspect/sample.hpp"
#include "client/lib/dns/wire.hpp"

namespace larder::cli {

struct HotName {
  std::string name;  // In wire form.
  dns::Type type{};
  std::string tag;
  std::uint64_t hits = 0;
  double rate = 0;  // Hits a second, lately.
};

// Watches the hottest few thousand entries.
//
// Heat only adds up, so it tells what has been hot. What is hot now is what gains heat between two looks. A step from
// heat h stands for 2^h hits, which makes the rate right on average, but coarse for one name at one time.
class HotNames {
 public:
  // Walks the arena for more entries to watch, from where the last search ended. Returns what all searches have
  // covered.
  Coverage search(const arena::Arena& arena, const WalkLimit& limit);
  // Notes the heat of those that are being watched, and forgets those that are gone. This is quick.
  void look_again(const arena::Arena& arena);

  [[nodiscard]] std::vector<HotName> hottest(std::size_t count) const;
  [[nodiscard]] std::vector<HotName> rising(std::size_t count) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Watched {
    HotName name;
    Clock::time_point seen_at;
    // Both fade with time.
    double gained_hits = 0;
    double watched_seconds = 0;

    void note(arena::Heat heat, Clock::time_point now);
  };

  // Forgets all but the hottest, and returns the most heat among those that it forgot.
  arena::Heat trim_to(std::size_t count);
  template <typename Score>
  [[nodiscard]] std::vector<HotName> best(std::size_t count, const Score& score) const;

  std::unordered_map<std::string, Watched> watched_;
  std::uint64_t shards_read_ = 0;
  // If the last search covered everything: when it was, and the most heat that an entry it left out can have had.
  std::optional<Clock::time_point> searched_at_;
  arena::Heat floor_ = 0;
};

}  // namespace larder::cli
