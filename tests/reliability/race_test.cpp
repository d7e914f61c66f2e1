// These tests pause a reader before each of its loads while the server works. Each test fails without one of the
// reader's three checks: the second load of the slot, of the sequence, or of the shard pointer.
#include "arena/prefetcher.hpp"
#include "arena/scan/walk.hpp"
#include "reliability/tiny_arena.hpp"
#include "reliability/tripwire.hpp"

namespace larder::reliability {
namespace {

constexpr std::uint32_t kRegulars = 40;  // The specimens with lower ids are cached whenever the reader is awake.

using ServerWork = void (*)(server::Store& store, FastRandom& random);

// Reuses every entry's segment, and leaves the index where it is.
void rewrite_everything(server::Store& store, FastRandom& random) {
  for (std::uint32_t i = 0; i < 7 * kRegulars; ++i) specimens::put(store, i % kRegulars, random.next() / 2, kStart);
}

// Grows and moves the shards, and reuses the segments that they were in.
void crowd_the_index(server::Store& store, FastRandom& random) {
  for (std::uint32_t i = 0; i < 1500; ++i) {
    const std::uint32_t key = random.next();
    store.put({object_bytes(key), {}, kStart + 1}, kStart);
  }
  for (std::uint32_t i = 0; i < 7 * kRegulars; ++i) specimens::put(store, i % kRegulars, random.next() / 2, kStart + 1);
}

// Runs `read` once for each load that it makes, with `work` done just before that load.
void interleave(ServerWork work, const std::function<void(const arena::Arena&, std::uint32_t id)>& read) {
  const TinyArena tiny(1);
  FastRandom random(1);
  server::Store first(tiny.arena(), kStart);
  rewrite_everything(first, random);
  const Image start = tiny.image();

  for (std::uint32_t trial = 0; trial < 3 * soak_factor(); ++trial) {
    unsigned loads = 1;
    for (unsigned sleep_at = 0; sleep_at < loads; ++sleep_at) {
      CAPTURE(trial);
      CAPTURE(sleep_at);
      tiny.load(start);
      server::Store store(tiny.arena(), kStart);
      loads = 0;
      const Tripwire wire(tiny.reader_memory(), Tripwire::On::access, [&] {
        if (loads++ == sleep_at) work(store, random);
      });
      read(tiny.reader_arena(), trial % kRegulars);
    }
    REQUIRE(loads > 10);
  }
}

void look_up(const arena::Arena& arena, std::uint32_t id) {
  static arena::EntryBuffer buffer;
  const std::string key = specimens::key(id);
  const bool hit = arena::find(arena, text_bytes(key), arena.hash(text_bytes(key)), buffer);
  CHECK_MESSAGE(hit, "a miss for an entry that was cached throughout");
  CHECK_MESSAGE((!hit || specimens::version_of(buffer.entry().fields())), "a wrong answer");
}

void look_up_with_prefetcher(const arena::Arena& arena, std::uint32_t id) {
  static arena::EntryBuffer buffer;
  const std::string key = specimens::key(id);
  arena::LookupPrefetcher prefetcher(arena.hash(text_bytes(key)));
  arena::prefetch_batch(arena, {&prefetcher, 1});
  if (!prefetcher.fetch(arena, text_bytes(key), buffer)) return look_up(arena, id);
  CHECK_MESSAGE(specimens::version_of(buffer.entry().fields()), "a wrong answer");
}

void walk_past(const arena::Arena& arena, std::uint32_t id) {
  const std::string key = specimens::key(id);
  arena::Walker walker(arena);
  unsigned sightings = 0;
  for (const arena::Walker::Visit& visit : walker.read(arena.shard_of(arena.hash(text_bytes(key))))) {
    CHECK(visit.entry.intact());
    sightings += as_text(visit.entry.key()) == key ? 1 : 0;
  }
  CHECK(sightings == 1);
  CHECK(walker.damaged_slots() == 0);
}

TEST_SUITE("a sleeping reader" * doctest::skip(!Tripwire::kSupported)) {
  TEST_CASE("a lookup hits, and whole, whenever the entry's segment is reused") {
    interleave(rewrite_everything, look_up);
  }
  TEST_CASE("a lookup hits, and whole, whenever its shard moves") { interleave(crowd_the_index, look_up); }
  TEST_CASE("a prefetched lookup hits, and whole, whenever its entry or its shard moves") {
    interleave(rewrite_everything, look_up_with_prefetcher);
    interleave(crowd_the_index, look_up_with_prefetcher);
  }
  TEST_CASE("a walk sees an entry once, whenever its segment is reused") { interleave(rewrite_everything, walk_past); }
  TEST_CASE("a walk sees an entry once, whenever its shard moves") { interleave(crowd_the_index, walk_past); }
}

}  // namespace
}  // namespace larder::reliability
