// What a resolver tells `larder top` and `larder doctor`. Each rate is a count for one second, averaged over the last
// Report::kSeconds. Names are written as in a zone file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace larder::report {

struct BusyName {
  std::string name;
  std::uint16_t type = 0;
  double queries = 0;
  double hits = 0;
};

struct BusyClient {
  std::string address;
  double queries = 0;
  double failures = 0;
};

struct FailingZone {
  std::string name;
  double failures = 0;
  double new_names = 0;     // These failures were for a name that had not failed before.
  std::uint16_t error = 0;  // This is the commonest Extended DNS Error.
};

// A failure is a reply of SERVFAIL. Each table has its largest rows, and only those whose rates are known well.
struct Traffic {
  static constexpr std::size_t kMaxRows = 40;

  double seconds = 0;  // This is less than Report::kSeconds just after a start.
  double queries = 0;
  double failures = 0;
  double blocked = 0;
  std::vector<BusyName> names;
  std::vector<BusyClient> clients;
  std::vector<FailingZone> failing_zones;
};

struct Upstream {
  std::string address;
  std::string zone;  // This is the first of the zones that it serves.
  std::uint64_t zone_count = 0;
  bool is_down = false;
  double queries = 0;
  double failures = 0;  // These are timeouts and network errors.
  double responses = 0;
  double latency = 0;  // This is the sum of the responses' times, in seconds.
};

struct Report {
  static constexpr unsigned kSeconds = 10;
  static constexpr std::size_t kMaxUpstreams = 100;

  // Returns nothing for text that is no report. Releases must read each other's, so a key that is unknown is ignored,
  // and one that is missing keeps its default.
  [[nodiscard]] static std::optional<Report> from_json(std::string_view text);
  [[nodiscard]] std::string to_json() const;

  std::string listen;  // This is the first of its addresses.
  std::string tag;
  std::uint64_t workers = 0;
  std::uint64_t serving_workers = 0;
  std::uint64_t pending_misses = 0;
  std::uint64_t unusable_files = 0;
  bool is_cache_connected = true;
  bool is_valkey_down = false;
  std::string reload_error;         // This is empty unless the last reload failed.
  std::string dead_zone;            // This is a zone that has no working upstream, or empty.
  std::vector<Upstream> upstreams;  // Those that are down come first, and then the busiest.
  bool shows_clients = false;       // Only an administrator is told of clients.
  Traffic traffic;
};

}  // namespace larder::report
