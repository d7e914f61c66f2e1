#pragma once

#include <cmath>
#include <span>
#include <string>
#include <unordered_map>

#include "bench/workload/records.hpp"
#include "bench/workload/split_mix.hpp"

namespace larder::bench {

// Makes an upstream behave as a cache with room for everything. Until a record set or a denial expires, asking for it
// again gives only the rest of its TTL.
class UpstreamCache {
 public:
  // Lowers the TTLs of a fresh response to what the cache's copies have left at `now`, which is in seconds.
  void count_down(std::span<std::uint8_t> response, double now) {
    const Records records(response);
    if (!records.is_valid()) return;
    for (const Records::Record& record : records.all()) {
      const bool is_denial = record.type == dns::Type::soa;
      const std::string name = is_denial ? records.last_name() : records.name_at(record.owner_at);
      // A cache counts whole seconds, which start at other moments than its client's. Each name gets an offset of its
      // own, so that the result is the mean over all offsets, and does not depend on when this machine booted.
      const double offset = SplitMix(std::hash<std::string>{}(name)).fraction();
      const auto second = static_cast<Seconds>(std::floor(now + offset));
      const dns::Type type = is_denial ? records.type() : record.type;
      Seconds& expiry = expiries_[name + std::to_string(static_cast<unsigned>(type))];
      if (expiry <= second) expiry = second + record.ttl;
      dns::write32(&response[record.ttl_at], expiry - second);
    }
  }

 private:
  std::unordered_map<std::string, Seconds> expiries_;
};

}  // namespace larder::bench
