#pragma once

#include "bench/workload/workload.hpp"

namespace larder::bench {

struct WaitOptions {
  std::uint16_t upstream_port = 0;
  Shape shape = Shape::realistic_short;
  std::uint64_t names = 20'000;
  std::uint64_t rate = 1500;  // This many queries are sent each second.
  std::uint64_t round_seconds = 20;
  Seconds stale_ttl = 0;  // A reply may raise a TTL to this.
  bool upstream_is_cache = false;
};

// Plays both a resolver's clients and its upstream, and counts the queries that wait for the upstream.
//
// At first it is only the upstream, as serve_upstream() is. The line "PORT ROUNDS" on standard input makes it send the
// realistic trace to that port at a steady rate, and print each round's counts.
void count_waits(const WaitOptions& options);

}  // namespace larder::bench
