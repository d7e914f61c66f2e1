#include "bench/programs/chase.hpp"

#include <iostream>
#include <vector>

#include "arena/support/base/bytes.hpp"
#include "bench/programs/figures.hpp"
#include "bench/programs/heap.hpp"
#include "bench/workload/split_mix.hpp"

namespace larder::bench {

void chase_pointers(std::size_t bytes) {
  struct alignas(kCacheLineBytes) Line {
    const Line* volatile next = this;
  };
  use_huge_pages(true);
  std::vector<Line> lines(std::max<std::size_t>(bytes / sizeof(Line), 1));
  // Sattolo's shuffle links all the cache lines into one cycle.
  SplitMix random(0);
  for (std::size_t i = lines.size() - 1; i > 0; --i) std::swap(lines[i].next, lines[random.below(i)].next);

  const Line* line = lines.data();
  for (double seconds = 0; std::cin >> seconds;) {
    constexpr int kStepsBetweenClocks = 4096;
    const Stopwatch clock;
    std::uint64_t steps = 0;
    for (; clock.seconds() < seconds; steps += kStepsBetweenClocks) {
      for (int i = 0; i < kStepsBetweenClocks; ++i) line = line->next;
    }
    Figures().add("ns", per(clock.seconds() * 1e9, steps)).print();
  }
}

}  // namespace larder::bench
