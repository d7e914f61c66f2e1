#include "arena/scout.hpp"

#include <doctest/doctest.h>

#include "tests/support/memory_arena.hpp"

namespace larder::arena {
namespace {

class ScoutedKey {
 public:
  ScoutedKey() {
    REQUIRE(cache.put("key", "old"));
    scout_together(cache.arena(), {&scout_, 1});
    REQUIRE(fetch_from(cache.arena()) == "old");
  }

  std::optional<std::string> fetch_from(const Arena& arena) {
    if (!scout_.fetch(arena, text_bytes("key"), *buffer_)) return std::nullopt;
    return std::string(as_text(buffer_->blob().value()));
  }
  void move_its_shard() {
    const std::uint32_t shard = cache.arena().shard_of(scout_.hash());
    const ShardPlace before = cache.arena().place_of(shard);
    for (int i = 0; cache.arena().place_of(shard) == before; ++i) REQUIRE(cache.put(std::to_string(i), ""));
  }

  test::MemoryArena cache{Geometry::for_size(16 * kMiB)};

 private:
  Scout scout_{cache.arena().hash(text_bytes("key"))};
  std::unique_ptr<BlobBuffer> buffer_ = std::make_unique<BlobBuffer>();
};

TEST_CASE_FIXTURE(ScoutedKey, "a scout fetches what its slot names now, not what it saw there") {
  REQUIRE(cache.put("key", "new"));
  CHECK(fetch_from(cache.arena()) == "new");
  cache.store().erase(text_bytes("key"), cache.arena().hash(text_bytes("key")));
  CHECK_FALSE(fetch_from(cache.arena()));
}

TEST_CASE_FIXTURE(ScoutedKey, "a scout fetches nothing from a bucket that its shard has left behind") {
  move_its_shard();
  REQUIRE(cache.put("key", "new"));
  CHECK_FALSE(fetch_from(cache.arena()));
}

TEST_CASE_FIXTURE(ScoutedKey, "a scout fetches nothing from an arena that has replaced the one that it saw") {
  const test::MemoryArena smaller(Geometry::for_size(8 * kMiB));
  CHECK_FALSE(fetch_from(smaller.arena()));
}

}  // namespace
}  // namespace larder::arena
