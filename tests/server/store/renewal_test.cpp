#include <doctest/doctest.h>

#include <map>

#include "bench/simulation/patterns.hpp"
#include "server/store/renewal_schedule.hpp"
#include "tests/support/memory_arena.hpp"

namespace larder::server {
namespace {

TEST_CASE("renewals keep to their budget, save waits, and end soon after the queries do") {
  const auto with_budget = [](std::uint32_t budget) { return bench::count_waits(5000, 400, 300, budget); };
  const bench::Waits none = with_budget(0);
  CHECK(none.upstream_queries == none.waits);
  CHECK(none.silent_after == 0);
  double fewest_waits = none.waits;
  for (const std::uint32_t budget : {10, 30, 60}) {
    CAPTURE(budget);
    const bench::Waits some = with_budget(budget);
    const double extra_percent = 100 * (some.upstream_queries / none.upstream_queries - 1);
    CHECK(extra_percent <= budget);
    CHECK(extra_percent >= 0.75 * budget);
    CHECK(some.waits < 0.9 * std::exchange(fewest_waits, some.waits));
    CHECK(some.silent_after <= 120);
  }
}

struct Scheduled {
  static constexpr arena::RenewalTerms kTerms{1, 30};

  void store(const std::string& key, Seconds ttl, int hits, const arena::RenewalTerms& terms = kTerms) {
    cache.put(key, "value", now + ttl, now);
    schedule.record_insert(cache.arena().hash(text_bytes(key)), terms, now);
    for (int i = 0; i < hits; ++i) cache.hit(key);
  }
  // Returns what is offered in the next `seconds`, each as the key, its group and the second.
  std::vector<std::string> offers(Seconds seconds) {
    std::vector<std::string> offered;
    for (const Time end = now + seconds; now < end; ++now) {
      schedule.sweep(now, std::chrono::seconds(1), [&](const arena::RenewalTerms& terms, Bytes key) {
        offered.push_back(std::string(as_text(key)) + " " + std::to_string(terms.group) + " " +
                          std::to_string(now - test::kStart));
        return true;
      });
    }
    return offered;
  }

  Time now = test::kStart;
  test::MemoryArena cache{arena::Geometry::for_size(arena::kMinArenaBytes)};
  RenewalSchedule schedule{cache.store()};
};

TEST_CASE_FIXTURE(Scheduled, "a popular key is offered once, in its last second, to the group that stored it") {
  store("ours", 10, 5);
  store("theirs", 20, 5, {2, 30});
  store("unasked", 10, 0);
  store("brief", 2, 5);
  store("purged", 10, 5);
  cache.store().erase(text_bytes("purged"), cache.arena().hash(text_bytes("purged")));
  CHECK(offers(100) == std::vector<std::string>{"ours 1 9", "theirs 2 19"});
}

TEST_CASE_FIXTURE(Scheduled, "a response with the rest of the same life starts no new one") {
  store("key", 10, 5);
  REQUIRE(offers(10).size() == 1);
  store("key", 1, 0);
  CHECK(offers(1).empty());
  store("key", 10, 5);
  CHECK(offers(100) == std::vector<std::string>{"key 1 20"});
}

TEST_CASE_FIXTURE(Scheduled, "a flood of new keys takes no popular key's record") {
  store("popular", 10, 5);
  REQUIRE(offers(10).size() == 1);
  store("popular", 10, 5);
  for (int i = 0; i < 50000; ++i) store("flood" + std::to_string(i), 10, 0);
  CHECK(offers(20) == std::vector<std::string>{"popular 1 19"});
}

TEST_CASE("a renewal queue passes keys in order, refuses when it is full, and survives noise") {
  const auto queue = std::make_unique<arena::RenewalQueue>();
  arena::RenewalQueue::KeyBuffer buffer;
  queue->head = queue->tail = UINT32_MAX - 100;
  for (const std::size_t size : {1UL, 30UL, 300UL, arena::kMaxKeyBytes}) {
    const auto key = [&](std::size_t number) { return std::string(size, static_cast<char>(number)); };
    std::size_t count = 0;
    while (queue->push(text_bytes(key(count)))) ++count;
    CHECK(count == arena::RenewalQueue::kBytes / (size + 2));
    for (std::size_t i = 0; i < count; ++i) REQUIRE(as_text(queue->pop(buffer)) == key(i));
    CHECK(queue->pop(buffer).empty());
  }
  queue->bytes.fill(0xff);
  queue->tail += 7;
  CHECK_FALSE(queue->push(text_bytes("key")));
  CHECK(queue->pop(buffer).empty());
  REQUIRE(queue->push(text_bytes("key")));
  CHECK(as_text(queue->pop(buffer)) == "key");
}

}  // namespace
}  // namespace larder::server
