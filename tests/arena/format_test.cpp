#include <doctest/doctest.h>

#include "arena/scan/usage.hpp"
#include "arena/scan/verify.hpp"
#include "arena/scan/walk.hpp"
#include "arena/support/base/error.hpp"
#include "tests/support/memory_arena.hpp"

namespace larder::arena {
namespace {

TEST_CASE("the bytes of an entry and the parts of a hash are those of format 1") {
  REQUIRE(kFormatVersion == 1);
  std::vector<std::uint8_t> bytes(16);
  write_entry({text_bytes("key"), text_bytes("value"), 0x1234567, 5}, bytes.data());
  CHECK(bytes == std::vector<std::uint8_t>{0xc5, 0x50, 0x70, 0x56, 0x34, 0x12, 0xd4, 0x76, 'k', 'e', 'y', 'v', 'a', 'l',
                                           'u', 'e'});

  const KeyHash hash{0x8000'0042'4000'0005};
  CHECK(hash.shard(512) == 256);
  CHECK(hash.tag() == 0x42);
  CHECK(hash.lane() == 5);
  CHECK(hash.bucket(0, 100) == 25);
}

TEST_CASE("an entry of any size reads back, and any changed bit but its heat's fails the checksum") {
  for (const std::size_t key_bytes : {1UL, 63UL, 64UL, kMaxKeyBytes}) {
    for (const std::size_t value_bytes : {0UL, 255UL, 256UL, kMaxValueBytes}) {
      const std::string key(key_bytes, 'k');
      const std::string value(value_bytes, 'v');
      const EntryFields fields{text_bytes(key), text_bytes(value), kLastTime, kMaxHeat};
      std::vector<std::uint8_t> bytes(entry_size(fields) + kLongHeaderBytes);
      write_entry(fields, bytes.data());
      const Entry entry(bytes.data());
      CHECK(entry.size() == entry_size(fields));
      CHECK(as_text(entry.key()) == key);
      CHECK(as_text(entry.value()) == value);
      CHECK(entry.discard_at() == kLastTime);
      CHECK(entry.heat() == kMaxHeat);
      CHECK(entry.intact());
    }
  }
  std::vector<std::uint8_t> bytes(kMaxEntryBytes);
  write_entry({text_bytes("key"), text_bytes("value"), kBootTime}, bytes.data());
  for (std::size_t bit = 0; bit < 16 * 8; ++bit) {
    bytes[bit / 8] ^= static_cast<std::uint8_t>(1 << bit % 8);
    const std::optional<Entry> entry = Entry::within(bytes);
    CHECK((entry && entry->intact()) == (bit < 5));
    bytes[bit / 8] ^= static_cast<std::uint8_t>(1 << bit % 8);
  }
}

TEST_CASE("every size of arena has offsets that reach its end and segments that hold any entry") {
  for (const std::size_t bytes : {8 * kMiB, 64 * kMiB, 1001 * kMiB, 4 * kGiB, 4 * kGiB + 2 * kMiB, 64 * kGiB}) {
    const Geometry geometry = Geometry::for_size(bytes);
    CHECK(geometry.arena_bytes == bytes / (2 * kMiB) * (2 * kMiB));
    CHECK(((geometry.arena_bytes - 1) >> geometry.offset_shift) <= UINT32_MAX);
    CHECK((geometry.offset_shift == 0) == (bytes <= 4 * kGiB));
    CHECK(geometry.segment_capacity() >= kMaxEntryBytes);
    CHECK(Geometry::is_possible(geometry.arena_bytes, geometry.segment_shift));
  }
  CHECK_THROWS_AS((void)Geometry::for_size(8 * kMiB - 1), Error);
  CHECK_THROWS_AS((void)Geometry::for_size(64 * kGiB + 1), Error);
}

TEST_CASE("a walk sees each entry once, and the usage adds up to the arena") {
  test::MemoryArena cache(Geometry::for_size(8 * kMiB));
  constexpr int kEntries = 20000;
  for (int i = 0; i < kEntries + 500; ++i) cache.put(std::to_string(i % kEntries), "value");
  std::vector<int> seen(kEntries);
  Walker(cache.arena()).for_each([&](const Walker::Visit& visit) {
    ++seen[std::stoi(std::string(as_text(visit.entry.key())))];
  });
  CHECK(seen == std::vector<int>(kEntries, 1));

  const Usage usage = measure_usage(cache.arena());
  CHECK(usage.entries == kEntries);
  CHECK(usage.dead_bytes > 0);
  CHECK(usage.live_bytes + usage.expired_bytes + usage.dead_bytes + usage.index_bytes + usage.table_bytes +
            usage.free_bytes ==
        8 * kMiB);
  CHECK(verify(cache.arena()).entries == kEntries);
}

}  // namespace
}  // namespace larder::arena
