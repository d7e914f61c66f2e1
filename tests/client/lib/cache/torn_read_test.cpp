#include <doctest/doctest.h>
#include <sys/mman.h>

#include <list>

#include "arena/scan/verify.hpp"
#include "client/lib/cache/handle.hpp"
#include "tests/support/larderd.hpp"

namespace larder::cache {
namespace {

constexpr std::uint32_t kKeys = 30000;

// A value says which key and version it is, and every other byte and its size follow from those.
std::vector<std::uint8_t> value_for(std::uint32_t key, std::uint32_t version) {
  FastRandom random(std::uint64_t{key} << 32 | version);
  std::vector<std::uint8_t> value(8 + random.next() % (version % 64 == 0 ? 20000 : 600));
  for (std::size_t at = 0; at + 4 <= value.size(); at += 4) store_unaligned(&value[at], random.next());
  store_unaligned(value.data(), version);
  return value;
}

struct Scoreboard {
  std::atomic<bool> done;
  std::atomic<std::uint64_t> checked;
};

int check_every_value(const arena::CacheDir& directory, Scoreboard& board) {
  Handle handle(directory);
  FastRandom random;
  while (!board.done) {
    const std::uint32_t key = random.next() % (random.next() % 2 == 0 ? kKeys : 100);
    const arena::KeyHash hash = handle.hash(object_bytes(key));
    arena::LookupPrefetcher prefetcher(hash);
    if (key % 2 == 0) handle.prefetch({&prefetcher, 1});
    const arena::Entry* entry = handle.find(object_bytes(key), prefetcher, 0);
    if (!entry) continue;
    const Bytes value = entry->value();
    if (value.size() < 8 || !same_bytes(value, value_for(key, load_unaligned<std::uint32_t>(value.data())))) return 1;
    if (key % 4 == 0) handle.count_hit(hash);
    ++board.checked;
  }
  return 0;
}

TEST_CASE("readers in other processes never see a torn or wrong value while the server overwrites and evicts") {
  test::Larderd server;
  void* shared = mmap(nullptr, sizeof(Scoreboard), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Scoreboard& board = *new (shared) Scoreboard{};
  std::list<test::Child> readers;
  for (int i = 0; i < 3; ++i) readers.emplace_back([&] { return check_every_value(server.directory(), board); });

  Handle writer(server.directory());
  FastRandom random(1);
  for (std::uint32_t version = 0; version < 400000; ++version) {
    const std::uint32_t key = random.next() % (version % 4 == 0 ? 100 : kKeys);
    REQUIRE(writer.wait_for_room(test::kTimeout));
    REQUIRE(writer.insert({object_bytes(key), value_for(key, version), kLastTime}, writer.epoch()));
    // A reader that sleeps through a whole turnover of the arena wakes up in the middle of some copy.
    if (version % 40000 == 0) readers.front().pause();
    if (version % 40000 == 30000) readers.front().resume();
  }
  REQUIRE(writer.flush(test::kTimeout));
  board.done = true;
  for (test::Child& reader : readers) CHECK(reader.wait() == 0);

  CHECK(board.checked > 10000);
  const arena::Header& header = writer.arena()->header();
  CHECK(header.count(arena::Counter::evictions) > 10000);
  CHECK(header.count(arena::Counter::replacements) > 10000);
  CHECK(header.count(arena::Counter::moved) > 10000);
  CHECK(arena::verify(*writer.arena()).faults == 0);
  munmap(shared, sizeof(Scoreboard));
}

}  // namespace
}  // namespace larder::cache
