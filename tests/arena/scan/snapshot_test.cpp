// These tests check a snapshot's times under every kind of clock, and its blocks under every kind of loss.
#include "arena/scan/snapshot.hpp"

#include <fstream>
#include <iterator>

#include "arena/support/base/error.hpp"
#include "reliability/tiny_arena.hpp"
#include "support/memory_arena.hpp"

namespace larder::reliability {
namespace {

constexpr Instant kWritten{kBootTime + 5000, 1'800'000'000};
constexpr Seconds kSnapshotTtl = 1000;
constexpr std::size_t kSnapshotHeaderBytes = 64;

class SnapshotFile {
 public:
  explicit SnapshotFile(std::uint32_t entries) : path_("/tmp/larder-test-snapshot-" + std::to_string(getpid())) {
    test::MemoryArena cache(arena::Geometry(kMiB, 14));
    for (std::uint32_t id = 0; id < entries; ++id) {
      specimens::put(cache.store(), id, id, kWritten.time, kSnapshotTtl, id % 32);
    }
    REQUIRE(arena::write_snapshot(cache.arena(), path_, kWritten) == entries);
    std::ifstream file(path_, std::ios::binary);
    bytes.assign(std::istreambuf_iterator<char>(file), {});
  }
  SnapshotFile(const SnapshotFile&) = delete;
  SnapshotFile& operator=(const SnapshotFile&) = delete;
  ~SnapshotFile() { unlink(path_.c_str()); }

  void pretend_another_boot() {
    for (const std::size_t header : {std::size_t{0}, bytes.size() - kSnapshotHeaderBytes}) {
      bytes[header + 24] ^= 1;
      bytes.replace(header + 56, 8, as_text(object_bytes(hash_bytes(text_bytes(bytes).subspan(header, 56)))));
    }
  }

  // Fails the test unless each entry is whole and has its heat.
  arena::SnapshotReport read(std::string_view content, Instant now = kWritten) {
    std::ofstream(path_, std::ios::binary) << content;
    seconds_left = 0;
    return arena::read_snapshot(path_, now, [&](const arena::EntryFields& fields) {
      const std::optional<std::uint32_t> version = specimens::version_of(fields);
      if (!version || fields.heat != *version % 32) FAIL("a snapshot gave a wrong entry");
      seconds_left = fields.discard_at - now.time;
    });
  }

  Seconds left_after(Time time, std::int64_t wall_clock_change) {
    warned = !read(bytes, {time, kWritten.unix_seconds + wall_clock_change}).warnings.empty();
    return seconds_left;
  }

  std::string bytes;
  Seconds seconds_left = 0;
  bool warned = false;

 private:
  std::string path_;
};

TEST_CASE("within a boot, TTLs age by the time that has passed, whatever the wall clock did" *
          doctest::skip(current_boot_id() == kUnknownBoot)) {
  SnapshotFile file(1);
  CHECK(file.left_after(kWritten.time, 0) == 1000);
  CHECK(file.left_after(kWritten.time + 300, 300) == 700);
  CHECK(file.left_after(kWritten.time + 300, -86400) == 700);
  CHECK(file.left_after(kWritten.time + 300, 600) == 402);
  CHECK(file.left_after(kWritten.time + 999, 999) == 1);
  CHECK(file.left_after(kWritten.time + 1000, 1000) == 0);
}

TEST_CASE("across boots, TTLs age by the wall clock, or by the uptime if that clock has gone back") {
  SnapshotFile file(1);
  file.pretend_another_boot();
  CHECK(file.left_after(kBootTime + 20, 300) == 698);
  CHECK(file.left_after(kBootTime + 20, 86400) == 0);
  CHECK(file.left_after(kBootTime + 86400, -30) == 998);  // The writer's clock was a little ahead.
  CHECK(!file.warned);
  CHECK(file.left_after(kBootTime + 20, -86400) == 978);
  CHECK(file.warned);
  CHECK(file.left_after(kBootTime + 2000, -86400) == 0);
}

constexpr std::uint32_t kManyEntries = 2500;
constexpr std::uint32_t kMostInBlock = 500;

TEST_CASE("a cut snapshot gives the blocks before the cut, and says so") {
  SnapshotFile file(kManyEntries);
  for (std::size_t size = 0; size < file.bytes.size();
       size += size < 100 || size + 5000 > file.bytes.size() ? 97 : 4999) {
    CAPTURE(size);
    const arena::SnapshotReport report = file.read(std::string_view(file.bytes).substr(0, size));
    CHECK(report.entries + kMostInBlock >= kManyEntries * size / file.bytes.size());
    CHECK(report.warnings.size() == 1);
  }
}

TEST_CASE("a damaged byte costs at most its block, and the loss is counted") {
  SnapshotFile file(kManyEntries);
  const std::size_t size = file.bytes.size();
  for (const std::size_t position :
       {std::size_t{0}, kSnapshotHeaderBytes - 1, kSnapshotHeaderBytes, kSnapshotHeaderBytes + 9,
        kSnapshotHeaderBytes + 16, size / 2, size - kSnapshotHeaderBytes - 1, size - 1}) {
    CAPTURE(position);
    std::string damaged = file.bytes;
    damaged[position] ^= 0x10;
    const arena::SnapshotReport report = file.read(damaged);
    REQUIRE(report.warnings.size() == 1);
    const std::uint64_t lost = kManyEntries - report.entries;
    if (position < kSnapshotHeaderBytes || position >= size - kSnapshotHeaderBytes) {
      CHECK(lost == 0);
    } else {
      CHECK((lost > 0 && lost <= kMostInBlock));
      CHECK(report.warnings[0].ends_with(std::to_string(lost) + " of 2500 entries are lost"));
    }
  }
}

}  // namespace
}  // namespace larder::reliability
