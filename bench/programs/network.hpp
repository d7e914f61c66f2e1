// These are the commands that use UDP.
#pragma once

#include <string>

#include "bench/workload/trace.hpp"

namespace larder::bench {

inline constexpr std::size_t kMaxOutstanding = 256;

struct LoadOptions {
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;
  Shape shape = Shape::reference;
  Trace trace;
  std::uint64_t first_step = 0;
  std::uint64_t queries = UINT64_MAX;  // The load stops at this limit or the next, whichever comes first.
  double seconds = 3600;
  std::size_t outstanding = 100;
  Seconds stale_ttl = 0;  // A reply may raise a TTL to this.
  bool echo = false;      // The server is the echo, so each reply must equal its query.
};

// Keeps a number of queries outstanding, checks every reply, and prints counts and latencies.
void generate_load(const LoadOptions& options);

// Answers any name of the workload. Prints its counts for each line on standard input, and ends when that does.
void serve_upstream(std::uint16_t port, Shape shape);

// Sends each datagram back. No UDP server can do less, so this is a lower bound on a resolver's CPU time.
[[noreturn]] void serve_echo(std::uint16_t port);

}  // namespace larder::bench
