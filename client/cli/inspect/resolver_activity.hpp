// Adds up the reports of all the resolvers on one cache.
#pragma once

#include "client/common/report/report_socket.hpp"

namespace larder::cli {

struct TaggedName : report::BusyName {
  std::string tag;
};

// Each table has its largest rows first, except that upstreams that are down come before the others.
struct ResolverActivity {
  [[nodiscard]] static ResolverActivity of(const std::vector<report::Resolver>& resolvers);

  std::size_t answered = 0;
  std::size_t silent = 0;
  bool shows_clients = false;
  double seconds = 0;  // This is the longest time that any of the reports covers.
  double queries = 0;
  double failures = 0;
  double blocked = 0;
  std::uint64_t pending_misses = 0;
  std::vector<TaggedName> names;
  std::vector<report::BusyClient> clients;
  std::vector<report::FailingZone> failing_zones;
  std::vector<report::Upstream> upstreams;
};

// Returns whether many queries fail there, nearly all for names that are asked only once.
[[nodiscard]] bool looks_flooded(const report::FailingZone& zone) noexcept;

// Returns a few words for the zone's commonest Extended DNS Error.
[[nodiscard]] std::string cause_text(const report::FailingZone& zone);

}  // namespace larder::cli
