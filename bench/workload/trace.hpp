#pragma once

#include "bench/workload/workload.hpp"

namespace larder::bench {

enum class Order : std::uint8_t {
  sequence,  // Ask for each name in turn, and then start again.
  uniform,
  zipf,  // The exponent is 0.9, and the first name is the most popular.
  // This order is for the realistic shapes. Adjacent steps ask for all the entries of one name, as a browser does, and
  // the names of each kind follow Zipf 0.9. The range must start at a multiple of 100, and is cut to one.
  visits,
};

// A Trace is an endless series of queries. Any step can be computed without those before it.
struct Trace {
  Order order = Order::sequence;
  EntryNumber first = 0;
  std::uint64_t names = 1;    // This counts entries, which is more than names in the realistic shapes.
  double one_time_share = 0;  // These queries are for names outside the range, which no other step asks for.

  [[nodiscard]] EntryNumber at(std::uint64_t step) const noexcept;
};

// Returns visits to this many names of a realistic shape. Over `queries` steps, a quarter of the distinct names are
// asked once: one-time names are added until that is so. In a trace that is short for its names, Zipf's tail alone
// gives more.
[[nodiscard]] Trace realistic_trace(std::uint64_t names, std::uint64_t queries) noexcept;

}  // namespace larder::bench
