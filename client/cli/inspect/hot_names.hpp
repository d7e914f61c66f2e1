#pragma once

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
};

// Finds the entries that have had the most hits, for `larder top`. An entry's heat is a logarithmic count that rises by
// chance, so it gives the order of magnitude of its hits, and nothing of their rate.
class HotNames {
 public:
  // Walks the arena for more entries to watch, from where the last search ended, and forgets those that have left the
  // cache. Returns what all searches have covered.
  Coverage search(const arena::Arena& arena, const WalkLimit& limit);

  [[nodiscard]] std::vector<HotName> hottest(std::size_t count) const;

 private:
  void update_heat(const arena::Arena& arena);
  // Keeps the `count` hottest entries, and returns the highest heat among those that it drops.
  arena::Heat trim_to(std::size_t count);

  std::unordered_map<std::string, HotName> watched_;  // The key is the entry's.
  std::uint64_t shards_read_ = 0;
};

}  // namespace larder::cli
