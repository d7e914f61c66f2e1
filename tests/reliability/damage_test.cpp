// These tests damage each kind of byte in an arena, and check what recovery makes of it.
#include "arena/scan/walk.hpp"
#include "arena/support/base/error.hpp"
#include "reliability/tiny_arena.hpp"

namespace larder::reliability {
namespace {

class DamageTrial {
 public:
  DamageTrial() {
    const arena::Arena arena = tiny_.arena();
    server::Store store(arena, kStart);
    for (std::uint32_t i = 0; i < 1000; ++i) specimens::put(store, i * i % 397, i, kStart, 1000, i % 4 == 0 ? 1 : 0);
    whole_ = tiny_.image();
    published_ = tiny_.contents();
    arena::Walker walker(arena);
    walker.for_each([&](const arena::Walker::Visit& visit) {
      const auto id = load_unaligned<std::uint32_t>(&visit.entry.key()[1]);
      const arena::Slot& slot = arena.buckets(walker.pointer())[visit.bucket].slots[visit.slot];
      const std::size_t slot_at = reinterpret_cast<const std::uint8_t*>(&slot) - arena.at(0);
      parts_.push_back({id, arena.position_of(visit.offset), visit.entry.size()});
      parts_.push_back({id, slot_at, sizeof slot});
    });
    REQUIRE(count_of(published_) > 50);
  }

  // Damage may cost an entry only if it hits the entry or its slot.
  void check(std::size_t position, std::size_t size, const std::function<std::uint8_t(std::uint8_t)>& change) {
    CAPTURE(position);
    tiny_.load(whole_);
    for (std::uint8_t& byte : tiny_.memory().subspan(position, size)) byte = change(byte);
    const server::Store store({tiny_.memory(), arena::read_superblock(tiny_.memory(), "arena")}, kStart);
    tiny_.require_sound();

    const Contents found = tiny_.contents();
    Contents expected = published_;
    for (const Part& part : parts_) {
      const bool touched = part.position < position + size && position < part.position + part.size;
      if (touched && !found[part.id]) expected[part.id].reset();
    }
    REQUIRE(found == expected);
    if (found != published_) REQUIRE(store.damage_at_start().any());
  }

 private:
  struct Part {
    std::uint32_t id;
    std::size_t position;
    std::size_t size;
  };

  TinyArena tiny_{1};
  Image whole_;
  Contents published_;
  std::vector<Part> parts_;
};

TEST_CASE("a flipped bit costs at most the entry that it is in") {
  DamageTrial trial;
  const std::size_t stride = soak_factor() > 1 ? 1 : 13;
  for (std::size_t position = 0; position < TinyArena::kBytes; position += stride) {
    // A higher version number cannot be told from a newer format.
    if (position / 4 == offsetof(arena::Superblock, version) / 4) continue;
    trial.check(position, 1, [&](std::uint8_t byte) { return byte ^ 1 << position / 3 % 8; });
  }
}

TEST_CASE("a line or a segment of zeroes or noise costs at most the entries that it touches") {
  DamageTrial trial;
  FastRandom random(1);
  for (const std::size_t size : {kCacheLineBytes, kKiB}) {
    CAPTURE(size);
    for (std::size_t position = 0; position < TinyArena::kBytes; position += size) {
      trial.check(position, size, [](std::uint8_t) { return 0; });
      trial.check(position, size, [&](std::uint8_t) { return random.next(); });
    }
  }
}

TEST_CASE("a slot that damage has copied does not outlive a purge") {
  const TinyArena tiny(1);
  const arena::Arena arena = tiny.arena();
  const std::string key = specimens::key(0);
  const arena::KeyHash hash = arena.hash(text_bytes(key));
  server::Store first(arena, kStart);
  specimens::put(first, 0, 1, kStart);
  arena::Bucket& bucket = arena.buckets(arena.shard_pointer(arena.shard_of(hash)))[0];
  REQUIRE(bucket.slots[0] != arena::kNoOffset);
  bucket.slots[1] = bucket.slots[0].load();

  server::Store second(arena, kStart);
  CHECK(second.erase(text_bytes(key), hash));
  CHECK(count_of(tiny.contents()) == 0);
}

}  // namespace
}  // namespace larder::reliability
