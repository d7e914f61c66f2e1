#pragma once

#include "bench/workload/workload.hpp"

namespace larder::bench {

enum class Order : std::uint8_t {
  sequence,  // Ask for each name in turn, and then start again.
  uniform,
  zipf,  // The exponent is 0.9, and the first name is the most popular.
};

// A Trace is an endless series of queries. Any step can be computed without those before it.
struct Trace {
  Order order = Order::sequence;
  EntryNumber first = 0;
  std::uint64_t names = 1;
  double one_time_share = 0;  // These queries are for names outside the range, which no other step asks for.

  [[nodiscard]] EntryNumber at(std::uint64_t step) const noexcept;
};

}  // namespace larder::bench
