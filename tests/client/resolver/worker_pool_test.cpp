#include "client/resolver/supervisor/worker_pool.hpp"

#include "client/resolver/signals.hpp"
#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

// A pool of two workers that are only records. Their process IDs count from 1, in the order of their starts.
struct PoolTest : WorkerProcesses {
  using Sent = std::vector<std::pair<pid_t, int>>;

  PoolTest() { pool.replace_all(); }

  pid_t start(std::size_t, WorkerStatus& status) override {
    errno = EAGAIN;
    if (fork_fails) return -1;
    started.push_back(&status);
    return static_cast<pid_t>(started.size());
  }
  void signal(pid_t pid, int number) noexcept override { signals.emplace_back(pid, number); }
  pid_t reap(int& wait_status) noexcept override {
    wait_status = 0;
    return std::exchange(exited, 0);
  }

  void begin_serving(pid_t pid) {
    started.at(pid - 1)->serving = true;
    clock.advance(5ms);
  }
  void die(std::size_t pid) {
    exited = static_cast<pid_t>(pid);
    pool.reap();
  }

  FakeScheduler clock;
  std::vector<WorkerStatus*> started;
  Sent signals;
  pid_t exited = 0;
  bool fork_fails = false;
  int times_ready = 0;
  WorkerPool pool{clock, *this, 2, [this] { ++times_ready; }};
};

TEST_CASE_FIXTURE(PoolTest, "the pool is ready once every worker serves, and a restart does not announce it again") {
  begin_serving(1);
  CHECK(times_ready == 0);
  begin_serving(2);
  CHECK(times_ready == 1);

  die(2);
  CHECK(pool.serving() == 1);
  begin_serving(3);
  CHECK(pool.restarts() == 1);
  CHECK(times_ready == 1);
}

TEST_CASE_FIXTURE(PoolTest,
                  "a reload replaces one worker at a time, and retires each only once its replacement serves") {
  begin_serving(1);
  begin_serving(2);
  pool.replace_all();
  clock.advance(500ms);
  CHECK(signals.empty());
  begin_serving(3);
  CHECK(signals == Sent{{1, kRetireSignal}});
  CHECK(started.size() == 3);

  die(1);
  begin_serving(4);
  CHECK(pool.serving() == 2);
  die(2);
  CHECK(signals == Sent{{1, kRetireSignal}, {2, kRetireSignal}});
  CHECK(times_ready == 2);
  CHECK(pool.restarts() == 0);
}

TEST_CASE_FIXTURE(PoolTest, "a worker that keeps dying early is restarted after pauses that double up to 3.2 seconds") {
  for (const auto pause : {0ms, 0ms, 100ms, 200ms, 400ms, 800ms, 1600ms, 3200ms, 3200ms}) {
    const std::size_t count = started.size();
    die(count);
    if (pause != 0ms) {
      clock.advance(pause - 1ms);
      CHECK(started.size() == count);
      clock.advance(1ms);
    }
    REQUIRE(started.size() == count + 1);
  }
}

TEST_CASE_FIXTURE(PoolTest, "a paused pool neither restarts nor replaces a worker, and catches up afterwards") {
  begin_serving(1);
  begin_serving(2);
  pool.set_paused(true);
  die(2);
  pool.replace_all();
  clock.advance(1s);
  CHECK(started.size() == 2);
  pool.set_paused(false);
  CHECK(started.size() == 4);
}

TEST_CASE_FIXTURE(PoolTest, "a start that fails is tried again after a second") {
  fork_fails = true;
  die(1);
  fork_fails = false;
  clock.advance(999ms);
  CHECK(started.size() == 2);
  clock.advance(1ms);
  CHECK(started.size() == 3);
}

TEST_CASE_FIXTURE(PoolTest, "a worker is killed after five seconds without a heartbeat, and the others are not") {
  for (int second = 0; second < 5; ++second) {
    CHECK(signals.empty());
    started[0]->heartbeats.add();
    clock.advance(1s);
  }
  CHECK(signals == Sent{{2, SIGKILL}});
}

TEST_CASE_FIXTURE(PoolTest, "stopping restarts no worker, and kills those that remain after three seconds") {
  pool.stop();
  die(1);
  clock.advance(2999ms);
  CHECK(signals == Sent{{1, SIGTERM}, {2, SIGTERM}});
  clock.advance(1ms);
  CHECK(signals.back() == std::pair(2, SIGKILL));
  CHECK_FALSE(pool.stopped());
  die(2);
  CHECK(pool.stopped());
  CHECK(started.size() == 2);
}

}  // namespace
}  // namespace larder::resolver
