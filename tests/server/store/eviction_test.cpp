#include <doctest/doctest.h>

#include <valarray>

#include "arena/scan/usage.hpp"
#include "arena/scan/verify.hpp"
#include "tests/support/memory_arena.hpp"

namespace larder::server {
namespace {

using arena::Counter;
using test::kStart;
using test::MemoryArena;

const arena::Geometry kSmallest = arena::Geometry::for_size(arena::kMinArenaBytes);
const std::string kValue(100, 'v');

void fill(MemoryArena& cache, const std::string& prefix, int count, const std::string& value = kValue) {
  for (int i = 0; i < count; ++i) cache.put(prefix + std::to_string(i), value);
}

int count_hits(MemoryArena& cache, const std::string& prefix, int count) {
  int hits = 0;
  for (int i = 0; i < count; ++i) hits += cache.hit(prefix + std::to_string(i)) ? 1 : 0;
  return hits;
}

TEST_CASE("entries that earned a hit outlast any number that did not") {
  MemoryArena cache(kSmallest);
  fill(cache, "hot", 10000);
  fill(cache, "cold", 10000);
  REQUIRE(count_hits(cache, "hot", 10000) == 10000);
  fill(cache, "flood", 300000);
  CHECK(count_hits(cache, "hot", 10000) == 10000);
  CHECK(count_hits(cache, "cold", 10000) == 0);
}

TEST_CASE("entries that were hot once give way to those that are hot now") {
  MemoryArena cache(kSmallest);
  for (int i = 0; i < 400000; ++i) {
    cache.put("key" + std::to_string(i), kValue);
    // One hit would only be a retry, which must not displace anything.
    for (int hit = 0; hit < 2; ++hit) REQUIRE(cache.hit("key" + std::to_string(i)));
  }
  CHECK(count_hits(cache, "key", 100000) == 0);
  CHECK(arena::verify(cache.arena()).faults == 0);
}

TEST_CASE("a refreshed entry keeps its heat") {
  MemoryArena cache(kSmallest);
  cache.put("key", "old");
  for (int i = 0; i < 3; ++i) cache.hit("key");
  cache.put("key", "new");
  CHECK(as_text(cache.find("key")->value()) == "new");
  CHECK(cache.find("key")->heat() == 3);
}

TEST_CASE("replaced and expired bytes are reclaimed before anything is evicted") {
  MemoryArena cache(kSmallest);
  fill(cache, "lasting", 20000);
  for (int i = 0; i < 400000; ++i) {
    const Time now = kStart + i / 2000;
    cache.put(i % 2 == 0 ? "replaced" + std::to_string(i % 5000) : "brief" + std::to_string(i), kValue, now + 10, now);
  }
  CHECK(cache.count(Counter::evictions) == 0);
  CHECK(count_hits(cache, "lasting", 20000) == 20000);
}

TEST_CASE("stale entries that nobody asked for go before fresh ones, and only when room is short") {
  constexpr Seconds kWindow = 86400;
  MemoryArena cache(kSmallest);
  cache.arena().header().stale_window.store(kWindow);
  const auto store = [&](const std::string& prefix, int count, Seconds ttl, Time now) {
    for (int i = 0; i < count; ++i) cache.put(prefix + std::to_string(i), kValue, now + ttl + kWindow, now);
  };
  store("fresh", 20000, 3600, kStart);
  store("asked", 2000, 10, kStart);
  store("unasked", 30000, 10, kStart);
  REQUIRE(count_hits(cache, "asked", 2000) == 2000);
  SUBCASE("under one server") {}
  SUBCASE("after a restart") { cache.restart(kStart + 1); }
  while (cache.store().compact_one_segment(kStart + 60)) {
  }
  CHECK(cache.store().entries() == 52000);

  store("new", 30000, 3600, kStart + 60);
  CHECK(count_hits(cache, "fresh", 20000) == 20000);
  CHECK(count_hits(cache, "asked", 2000) == 2000);
  CHECK(count_hits(cache, "new", 30000) == 30000);
  CHECK(count_hits(cache, "unasked", 30000) < 15000);
}

TEST_CASE("a miss is counted by what became of its key") {
  MemoryArena cache(kSmallest);
  const auto causes_of = [&](const std::string& prefix) {
    const auto counts = [&] {
      return std::valarray{cache.count(Counter::misses_never_seen), cache.count(Counter::misses_expired),
                           cache.count(Counter::misses_evicted)};
    };
    const auto before = counts();
    for (int i = 0; i < 1000; ++i)
      cache.store().record_miss(cache.arena().hash(text_bytes(prefix + std::to_string(i))), 0, kStart + 100);
    return std::valarray<std::uint64_t>(counts() - before);
  };
  fill(cache, "first", 80000);
  fill(cache, "evicted", 1000);
  fill(cache, "later", 70000);
  for (int i = 0; i < 5000; ++i) cache.put("expired" + std::to_string(i), kValue, kStart + 10);
  // A ghost's short fingerprint makes a few of these wrong.
  CHECK(causes_of("unknown")[0] > 980);
  CHECK(causes_of("evicted")[2] > 900);
  CHECK(causes_of("expired")[1] == 1000);
  while (cache.store().compact_one_segment(kStart + 100)) {
  }
  REQUIRE_FALSE(cache.find("expired999"));
  CHECK(causes_of("expired")[1] > 980);
}

TEST_CASE("a key that expired keeps its popularity") {
  MemoryArena cache(kSmallest);
  for (const char* key : {"hot", "cold"}) cache.put(key, kValue, kStart + 10);
  for (int i = 0; i < 3; ++i) cache.hit("hot");
  while (cache.store().compact_one_segment(kStart + 100)) {
  }
  REQUIRE(cache.store().entries() == 0);
  for (const char* key : {"hot", "cold"}) cache.put(key, kValue, kLastTime, kStart + 100);
  CHECK(cache.find("hot")->heat() > cache.find("cold")->heat() + 1);
}

TEST_CASE("the server's own tables lie in the arena, and a restart frees them") {
  MemoryArena cache(kSmallest);
  const std::uint64_t fixed = arena::measure_usage(cache.arena()).table_bytes;
  fill(cache, "key", 100000);
  CHECK(arena::measure_usage(cache.arena()).table_bytes == fixed + kSmallest.arena_bytes / Ghosts::kDivisor);
  cache.restart(kStart);
  CHECK(arena::measure_usage(cache.arena()).table_bytes == fixed);
  CHECK_FALSE(cache.store().damage_at_start().any());
}

TEST_CASE("an idle server frees what has expired, and nothing sooner") {
  MemoryArena cache(kSmallest);
  for (int i = 0; i < 20000; ++i) cache.put(std::to_string(i), kValue, kStart + 300);
  const auto entries_after_tidying = [&](Time now) {
    while (cache.store().compact_one_segment(now)) {
    }
    return arena::measure_usage(cache.arena()).entries;
  };
  CHECK(entries_after_tidying(kStart + 299) == 20000);
  CHECK(entries_after_tidying(kStart + 375) == 0);
  CHECK(cache.count(Counter::expirations) == 20000);
}

TEST_CASE("the index grows for small entries and shrinks again for large ones") {
  MemoryArena cache(kSmallest);
  const auto index_bytes_an_entry = [&] {
    const arena::Usage usage = arena::measure_usage(cache.arena());
    return static_cast<double>(usage.index_bytes) / static_cast<double>(usage.entries);
  };
  fill(cache, "small", 600000, "v");
  CHECK(index_bytes_an_entry() < 7.5);
  fill(cache, "large", 100000, std::string(400, 'v'));
  CHECK(index_bytes_an_entry() < 9.5);
  CHECK(cache.count(Counter::refused_inserts) == 0);
}

TEST_CASE("the largest entries are stored and evicted like any other") {
  MemoryArena cache(kSmallest);
  const std::string largest(arena::kMaxValueBytes, 'v');
  for (int i = 0; i < 500; ++i) {
    REQUIRE(cache.put(std::to_string(i), largest));
    REQUIRE(cache.hit(std::to_string(i)));
    fill(cache, "small" + std::to_string(i), 50);
  }
  CHECK(as_text(cache.find("499")->value()) == largest);
  CHECK_FALSE(cache.put("key", largest + 'v'));
  CHECK(arena::verify(cache.arena()).faults == 0);
}

}  // namespace
}  // namespace larder::server
