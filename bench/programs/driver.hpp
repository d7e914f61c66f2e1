#pragma once

#include <string>
#include <vector>

#include "bench/adapters/cache_adapter.hpp"
#include "bench/workload/workload.hpp"

namespace larder::bench {

inline constexpr std::string_view kDriverCommands = R"(Commands, each of which prints a line of JSON:
  fill FIRST COUNT            Store these entries, making each as it goes
  insert FIRST COUNT          The same, timed: they are made beforehand
  stream FIRST COUNT RATE S   Store RATE a second for S seconds, going round the range
  among FIRST COUNT           Later lookups choose from these entries at random
  survey                      They choose from those in larder's arena now
  singly S                    Look up for S seconds; each lookup waits for the reply before it
  overlapped S                One call each, but the CPU may start the next early
  batched S                   32 a call
  heap                        What the counting allocator has seen)";

// Runs `commands` against the cache or, if there are none, the lines of standard input. A caller that
// keeps several drivers loaded can so interleave their rounds. A wrong reply is an error.
void drive(CacheAdapter& adapter, Shape shape, const std::string& directory, const std::vector<std::string>& commands);

}  // namespace larder::bench
