#include "client/lib/cache/flush_budget.hpp"

#include <doctest/doctest.h>

namespace larder::cache {
namespace {

using namespace std::chrono_literals;

// A worker that has a miss after each `gap`, and a server that takes `wait` to apply each.
struct SettlingWorker {
  using Duration = FlushBudget::Clock::duration;

  void run(Duration length, Duration gap, Duration wait) {
    waits = skips = 0;
    for (const auto end = now + length; now < end; now += gap) {
      if (!budget.allows_wait(now)) {
        ++skips;
        continue;
      }
      budget.record_wait(now, now + wait);
      now += wait;
      ++waits;
    }
  }

  FlushBudget budget;
  FlushBudget::Clock::time_point now;
  int waits = 0;
  int skips = 0;
};

TEST_CASE_FIXTURE(SettlingWorker, "settle blocks for about 3% of the time, however slow the server is") {
  for (const Duration wait : {200us, 1000us, 5000us, 20000us}) {
    run(20s, 100us, wait);
    CHECK(waits * wait < 800ms);
    CHECK(waits * wait > 500ms);
  }
}

TEST_CASE_FIXTURE(SettlingWorker, "under a stream of misses, settle waits for a fast server 500 times a second") {
  run(1s, 10us, 10us);
  CHECK(waits >= 500);
  CHECK(waits <= 570);
}

TEST_CASE_FIXTURE(SettlingWorker, "an idle host settles every miss, in a burst and after a slow wait too") {
  run(10s, 10ms, 100us);
  CHECK(skips == 0);
  run(40ms, 1ms, 20ms);
  CHECK(skips == 0);
  now += 1s;
  run(60 * 110us, 10us, 100us);
  CHECK(waits == 60);
}

TEST_CASE_FIXTURE(SettlingWorker, "a worker that was suspended in settle is soon allowed to settle again") {
  run(1s, 1ms, 1h);
  run(1s, 10ms, 100us);
  CHECK(skips == 0);
}

}  // namespace
}  // namespace larder::cache
