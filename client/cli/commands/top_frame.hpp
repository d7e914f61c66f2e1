// One frame of `larder top`, and its two forms.
#pragma once

#include "arena/scan/usage.hpp"
#include "client/cli/inspect/hot_names.hpp"
#include "client/cli/inspect/resolver_activity.hpp"
#include "client/cli/inspect/zone_usage.hpp"
#include "client/cli/terminal/output.hpp"

namespace larder::cli {

struct TopFrame {
  static constexpr std::array<arena::Counter, 4> kCounters = {arena::Counter::hits, arena::Counter::misses,
                                                              arena::Counter::inserts, arena::Counter::evictions};
  using Counts = std::array<std::uint64_t, kCounters.size()>;

  [[nodiscard]] double rate(std::size_t counter) const noexcept {
    return static_cast<double>(counts[counter]) / seconds;
  }
  [[nodiscard]] std::uint64_t hits() const noexcept { return counts[0]; }
  [[nodiscard]] std::uint64_t lookups() const noexcept { return counts[0] + counts[1]; }

  bool has_server = false;
  std::uint64_t arena_bytes = 0;
  arena::Usage usage;
  double seconds = 0;
  Counts counts{};  // Each counter grew by this much during `seconds`.
  Coverage name_coverage;
  std::vector<HotName> hottest;
  Coverage zone_coverage;
  ZoneUsage all_zones;
  std::vector<ZoneUsage> zones;
  ResolverActivity resolvers;
};

// No table has more than `most_rows` rows.
[[nodiscard]] JsonObject frame_json(const TopFrame& frame, std::size_t most_rows);
[[nodiscard]] std::string frame_text(const TopFrame& frame, WindowSize size, std::size_t most_rows, const Output& out);

}  // namespace larder::cli
