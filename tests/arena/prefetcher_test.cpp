#include "arena/prefetcher.hpp"
#include "server/host/arena_file.hpp"

#include <doctest/doctest.h>
#include <sys/mman.h>

#include "tests/support/memory_arena.hpp"

namespace larder::arena {
namespace {

class PrefetchedKey {
 public:
  PrefetchedKey() {
    REQUIRE(cache.put("key", "old"));
    prefetch_batch(cache.arena(), {&prefetcher_, 1});
    REQUIRE(fetch_from(cache.arena()) == "old");
  }

  std::optional<std::string> fetch_from(const Arena& arena) {
    if (!prefetcher_.fetch(arena, text_bytes("key"), *buffer_)) return std::nullopt;
    return std::string(as_text(buffer_->entry().value()));
  }
  void move_its_shard(test::MemoryArena& in) const {
    const std::uint32_t shard = in.arena().shard_of(prefetcher_.hash());
    const ShardPointer before = in.arena().shard_pointer(shard);
    for (int i = 0; in.arena().shard_pointer(shard) == before; ++i) REQUIRE(in.put(std::to_string(i), ""));
  }

  test::MemoryArena cache{Geometry::for_size(16 * kMiB)};

 private:
  LookupPrefetcher prefetcher_{cache.arena().hash(text_bytes("key"))};
  std::unique_ptr<EntryBuffer> buffer_ = std::make_unique<EntryBuffer>();
};

TEST_CASE_FIXTURE(PrefetchedKey, "a prefetcher fetches what its slot names now, not what it saw there") {
  REQUIRE(cache.put("key", "new"));
  CHECK(fetch_from(cache.arena()) == "new");
  cache.store().erase(text_bytes("key"), cache.arena().hash(text_bytes("key")));
  CHECK_FALSE(fetch_from(cache.arena()));
}

TEST_CASE("a prefetcher fetches the whole entry, whatever size it saw") {
  test::MemoryArena cache(Geometry::for_size(16 * kMiB));
  const auto buffer = std::make_unique<EntryBuffer>();
  char letter = 'A';
  for (const std::size_t seen : {0, 100, 700, 70'000}) {
    for (const std::size_t size : {0, 100, 700, 70'000}) {
      REQUIRE(cache.put("key", std::string(seen, '-')));
      LookupPrefetcher prefetcher(cache.arena().hash(text_bytes("key")));
      prefetch_batch(cache.arena(), {&prefetcher, 1});
      const std::string value(size, ++letter);
      REQUIRE(cache.put("key", value));
      REQUIRE(prefetcher.fetch(cache.arena(), text_bytes("key"), *buffer));
      CHECK(same_bytes(buffer->entry().value(), text_bytes(value)));
    }
  }
}

TEST_CASE_FIXTURE(PrefetchedKey, "a prefetcher fetches nothing from a bucket that its shard has left behind") {
  move_its_shard(cache);
  REQUIRE(cache.put("key", "new"));
  CHECK_FALSE(fetch_from(cache.arena()));
}

TEST_CASE_FIXTURE(PrefetchedKey, "a prefetcher reads and checks the arena that it is given, not the one that it saw") {
  // With the same size and seed, the key has the same slot in both.
  test::MemoryArena replacement(cache.arena().geometry());
  REQUIRE(replacement.put("key", "new"));
  CHECK(fetch_from(replacement.arena()) == "new");
  move_its_shard(replacement);
  CHECK_FALSE(fetch_from(replacement.arena()));
}

TEST_CASE("a prefetcher reads nothing beyond the end of a smaller arena that has replaced the one that it saw") {
  const Geometry small = Geometry::for_size(8 * kMiB);
  test::MemoryArena large(Geometry::for_size(32 * kMiB));
  const KeyHash hash = large.arena().hash(text_bytes("key"));
  const auto bucket = [&] {
    return bucket_position(large.arena().shard_pointer(large.arena().shard_of(hash)), hash, 0);
  };
  REQUIRE(large.put("key", "old"));
  for (int i = 0; bucket() < small.arena_bytes; ++i) {
    REQUIRE(i < 1'000'000);
    large.put(std::to_string(i), std::string(500, 'v'));
  }
  LookupPrefetcher prefetcher(hash);
  prefetch_batch(large.arena(), {&prefetcher, 1});
  const auto buffer = std::make_unique<EntryBuffer>();
  REQUIRE(prefetcher.fetch(large.arena(), text_bytes("key"), *buffer));

  // A load from past the small arena's end is a crash.
  const std::size_t reserved = large.arena().geometry().arena_bytes;
  void* memory = mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mprotect(memory, small.arena_bytes, PROT_READ | PROT_WRITE) == 0);
  const Arena smaller({static_cast<std::uint8_t*>(memory), small.arena_bytes},
                      make_superblock(small, large.arena().superblock().hash_seed, current_boot_id()));
  server::format_arena(smaller);
  CHECK_FALSE(prefetcher.fetch(smaller, text_bytes("key"), *buffer));
  munmap(memory, reserved);
}

}  // namespace
}  // namespace larder::arena
