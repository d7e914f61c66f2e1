#include "arena/mapping.hpp"

#include <doctest/doctest.h>
#include <linux/magic.h>
#include <unistd.h>

#include "arena/page_size.hpp"
#include "arena/support/base/error.hpp"
#include "server/host/huge_pages.hpp"
#include "server/host/memory_limit.hpp"
#include "tests/support/fake_root.hpp"
#include "tests/support/larderd.hpp"

namespace larder::arena {
namespace {

TEST_CASE("an arena with another boot's id is refused by readers, and replaced by the server" *
          doctest::skip(current_boot_id() == kUnknownBoot)) {
  test::Larderd server;
  server.kill();
  const Mapping old_file(server.directory().arena(), Access::read_write);
  auto superblock = load_unaligned<Superblock>(old_file.memory().data());
  superblock.boot_id[0] ^= 1;
  superblock.checksum = superblock.expected_checksum();
  store_unaligned(old_file.memory().data(), superblock);

  CHECK_THROWS_WITH_AS((void)MappedArena::open(server.directory()), doctest::Contains("before the last boot"), Error);
  server.start();
  CHECK(!old_file.is_at(server.directory().arena()));
  CHECK(MappedArena::open(server.directory()).arena.superblock().boot_id == current_boot_id());
}

TEST_CASE_FIXTURE(test::FakeRoot, "the size of a huge page is the kernel's, and on hugetlbfs the mount's") {
  struct statfs filesystem = {};
  filesystem.f_type = TMPFS_MAGIC;
  filesystem.f_bsize = kGiB;
  if (getpagesize() == 4 * kKiB) CHECK(huge_page_size(filesystem, root()) == 2 * kMiB);
  if (getpagesize() == 64 * kKiB) CHECK(huge_page_size(filesystem, root()) == 512 * kMiB);
  write("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "33554432\n");
  CHECK(huge_page_size(filesystem, root()) == 32 * kMiB);
  filesystem.f_type = HUGETLBFS_MAGIC;
  CHECK(huge_page_size(filesystem, root()) == kGiB);
}

TEST_CASE("a shortfall of huge pages is put down to the arena's size only if no other whole page would fit") {
  const auto shortfall = [](std::size_t arena_mib, std::size_t huge_mib, std::size_t page_mib) {
    return server::describe_shortfall({arena_mib * kMiB, huge_mib * kMiB, page_mib * kMiB});
  };
  CHECK(shortfall(256, 256, 32).empty());
  CHECK(shortfall(256, 0, 512).starts_with("0 B of the arena's 256 MiB is on huge pages: a huge page has 512 MiB"));
  CHECK(shortfall(100, 96, 32).find("a huge page has 32 MiB") != std::string::npos);
  CHECK(shortfall(100, 64, 32).find("too few free huge pages") != std::string::npos);
  CHECK(shortfall(100, 98, 2).find("too few free huge pages") != std::string::npos);
}

TEST_CASE_FIXTURE(test::FakeRoot, "hugetlbfs takes an arena of whole pages from the pool of its page size") {
  const auto obstacle = [&](std::size_t bytes) { return server::hugetlbfs_obstacle(bytes, 512 * kMiB, root()); };
  const std::string pool = "/sys/kernel/mm/hugepages/hugepages-524288kB/";
  write(pool + "free_hugepages", "3\n");
  write(pool + "resv_hugepages", "1\n");
  CHECK(obstacle(kGiB).empty());
  CHECK(obstacle(256 * kMiB).starts_with("its pages have 512 MiB; choose a --size that is a multiple"));

  write("/proc/meminfo", "Hugepagesize:     524288 kB\n");
  CHECK(obstacle(2 * kGiB).starts_with("it needs 4 huge pages and the host has 2 free; raise vm.nr_hugepages"));
  write("/proc/meminfo", "Hugepagesize:       2048 kB\n");
  CHECK(obstacle(2 * kGiB).find("raise " + pool + "nr_hugepages") != std::string::npos);
  write(pool + "nr_overcommit_hugepages", "2\n");
  CHECK(obstacle(2 * kGiB).empty());
}

}  // namespace
}  // namespace larder::arena
