#include "arena/scan/segment_scan.hpp"

#include <doctest/doctest.h>

#include <mutex>
#include <set>

#include "tests/support/memory_arena.hpp"

namespace larder::arena {
namespace {

std::string numbered(const std::string& prefix, unsigned number) { return prefix + std::to_string(1000000 + number); }

// Calls `meanwhile(entries seen so far)` after each entry, as if the server ran at that moment.
std::set<std::string> scan_keys(const Arena& arena, const std::function<void(unsigned)>& meanwhile = {}) {
  std::mutex mutex;
  std::set<std::string> keys;
  unsigned seen = 0;
  scan_segments(arena, [&](const Entry& entry, Offset) {
    const std::lock_guard lock(mutex);
    keys.emplace(as_text(entry.key()));
    if (meanwhile) meanwhile(++seen);
  });
  return keys;
}

TEST_CASE("a scan with several threads sees every entry") {
  test::MemoryArena cache({1024 * kKiB, 12});
  for (unsigned i = 0; i < 5000; ++i) REQUIRE(cache.put(numbered("key", i), std::string(i % 300, 'v')));
  const std::set<std::string> keys = scan_keys(cache.arena());
  unsigned cached = 0;
  for (unsigned i = 0; i < 5000; ++i) {
    if (!cache.find(numbered("key", i))) continue;
    ++cached;
    REQUIRE(keys.contains(numbered("key", i)));
  }
  CHECK(cached > 4000);
}

TEST_CASE("a scan reads entries of the largest size without falling back on the index") {
  test::MemoryArena cache(Geometry::for_size(8 * kMiB));
  REQUIRE(cache.put("first", "value"));
  for (const char letter : {'a', 'b', 'c'}) {
    REQUIRE(cache.put(std::string(kMaxKeyBytes, letter), std::string(kMaxValueBytes, 'v')));
    REQUIRE(cache.put(std::string(1, letter), std::string(9000, 'v')));
  }
  unsigned visits = 0;
  CHECK(scan_keys(cache.arena(), [&](unsigned seen) { visits = seen; }).size() == 7);
  CHECK(visits == 7);
}

TEST_CASE("a scan sees the entries that the server moves behind it") {
  constexpr unsigned kHot = 150;
  for (const unsigned stop_at : {1U, 40U, 140U}) {
    test::MemoryArena cache({96 * kKiB, 12});
    for (unsigned i = 0; i < kHot; ++i) {
      REQUIRE(cache.put(numbered("hot", i), std::string(100, 'v')));
      cache.hit(numbered("hot", i));
    }
    const std::set<std::string> keys = scan_keys(cache.arena(), [&](unsigned seen) {
      for (unsigned i = 0; seen == stop_at && i < 2000; ++i) cache.put(numbered("new", i), std::string(100, 'v'));
    });
    REQUIRE(cache.count(Counter::moved) >= kHot);
    for (unsigned i = 0; i < kHot; ++i) {
      REQUIRE(cache.find(numbered("hot", i)));
      REQUIRE(keys.contains(numbered("hot", i)));
    }
  }
}

TEST_CASE("a damaged size that leads exactly past a live entry hides nothing") {
  test::MemoryArena cache({96 * kKiB, 12});
  for (const char* key : {"dead", "skipped", "last"}) REQUIRE(cache.put(key, "value"));
  const std::size_t skipped_bytes = cache.find("skipped")->size();
  const std::optional<Entry> dead = cache.store().get(text_bytes("dead"), cache.arena().hash(text_bytes("dead")));
  auto* const header = const_cast<std::uint8_t*>(dead->bytes().data());
  cache.store().erase(text_bytes("dead"), cache.arena().hash(text_bytes("dead")));

  constexpr unsigned kValueSizeShift = 12;
  store_unaligned(header, load_unaligned<std::uint64_t>(header) + (skipped_bytes << kValueSizeShift));
  cache.restart(test::kStart);
  CHECK(scan_keys(cache.arena()) == std::set<std::string>{"last", "skipped"});
}

}  // namespace
}  // namespace larder::arena
