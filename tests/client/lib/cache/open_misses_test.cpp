#include "client/lib/cache/open_misses.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <barrier>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "arena/support/base/random.hpp"

namespace larder::cache {
namespace {

using namespace std::chrono_literals;
using enum MissRole::Kind;
using Milliseconds = OpenMisses::Milliseconds;

constexpr Milliseconds kStart = 1'000'000ms;

struct Table {
  [[nodiscard]] MissRole join(const std::string& key, Milliseconds later = 0ms, bool may_wait = true) const {
    return misses.join(text_bytes(key), may_wait, kStart + later);
  }

  [[nodiscard]] bool is_open(const MissRole& role, Milliseconds now) const {
    return misses.claim_state(role, now) != ClaimState::ended;
  }

  std::unique_ptr<arena::MissTable> table = std::make_unique<arena::MissTable>();
  OpenMisses misses{*table};
};

TEST_CASE_FIXTURE(Table, "the first to miss is the holder, and the others wait unless they may not") {
  CHECK(join("www").kind == holder);
  CHECK(join("www").kind == waiter);
  CHECK(join("www", 0ms, false).kind == alone);
  CHECK(join("mail").kind == holder);
}

TEST_CASE_FIXTURE(Table, "a waiter matches the whole key, and not just its hash") {
  const std::string key(OpenMisses::kMaxKeyBytes, 'k');
  const MissRole first = join(key);
  table->keys.at(first.slot).back() ^= 1;
  CHECK(join(key).kind == holder);
}

TEST_CASE_FIXTURE(Table, "a holder that stores nothing releases its waiters at once") {
  const MissRole first = join("www");
  const MissRole second = join("www");
  CHECK(is_open(second, kStart));
  misses.end(first, false, kStart);
  CHECK_FALSE(is_open(second, kStart));
  CHECK(join("www").kind == holder);
  CHECK_FALSE(is_open(second, kStart));
}

TEST_CASE_FIXTURE(Table, "a claim lasts until its answer has had time to reach the arena") {
  const MissRole first = join("www");
  const MissRole second = join("www");
  misses.end(first, true, kStart + 10ms);
  CHECK(misses.claim_state(second, kStart + 10ms) == ClaimState::stored);
  CHECK(join("www", 11ms).kind == waiter);
  CHECK(is_open(second, kStart + 9ms + OpenMisses::kStoreDelay));
  CHECK_FALSE(is_open(second, kStart + 10ms + OpenMisses::kStoreDelay));
}

TEST_CASE_FIXTURE(Table, "a claim ends by itself, and its late holder cannot end the next one") {
  const MissRole late = join("www");
  const MissRole first_waiter = join("www", OpenMisses::kClaimLife - 1ms);
  CHECK(first_waiter.kind == waiter);
  CHECK(join("www", OpenMisses::kClaimLife).kind == holder);
  CHECK_FALSE(is_open(first_waiter, kStart + OpenMisses::kClaimLife));
  misses.end(late, false, kStart + OpenMisses::kClaimLife);
  CHECK(join("www", OpenMisses::kClaimLife).kind == waiter);
}

TEST_CASE_FIXTURE(Table, "once the table is full, a miss asks alone") {
  std::size_t holders = 0;
  for (std::size_t i = 0; i < 20 * table->states.size(); ++i) {
    const MissRole role = join(std::to_string(i));
    REQUIRE(role.kind != waiter);
    holders += role.kind == holder ? 1 : 0;
  }
  CHECK(holders == table->states.size());
}

TEST_CASE_FIXTURE(Table, "no state that a scribbler writes holds a waiter past the longest wait") {
  FastRandom random(1);
  const MissRole first = join("www");
  const MissRole second = join("www");
  unsigned held_at_first = 0;
  for (int round = 0; round < 100'000; ++round) {
    // Random bits alone would never pass for the claim, so this keeps the key's hash and picks a likely time.
    const std::uint64_t noise = (first.state + random.next() % 4000) ^ (std::uint64_t{random.next()} << 62);
    table->states.at(first.slot) = noise;
    held_at_first += is_open(second, kStart) ? 1 : 0;
    REQUIRE_FALSE(is_open(second, kStart + OpenMisses::kLongestWait + Milliseconds(random.next() % 3000)));
    const MissRole later = join("www");
    if (later.kind == waiter) REQUIRE_FALSE(is_open(later, kStart + OpenMisses::kLongestWait));
  }
  CHECK(held_at_first > 0);
}

TEST_CASE_FIXTURE(Table, "a table of random bytes takes new claims") {
  FastRandom random(2);
  for (auto& state : table->states) state = std::uint64_t{random.next()} << 32 | random.next();
  for (int i = 0; i < 100; ++i) CHECK(join(std::to_string(i)).kind == holder);
}

TEST_CASE_FIXTURE(Table, "threads that miss at the same moment choose one holder") {
  constexpr int kThreads = 4;
  std::vector<std::atomic<int>> holders(500);
  std::barrier together(kThreads);
  {
    std::array<std::jthread, kThreads> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (std::size_t key = 0; key < holders.size(); ++key) {
          together.arrive_and_wait();
          if (join(std::to_string(key)).kind == holder) ++holders[key];
        }
      });
    }
  }
  CHECK(std::ranges::all_of(holders, [](int count) { return count == 1; }));
}

}  // namespace
}  // namespace larder::cache
