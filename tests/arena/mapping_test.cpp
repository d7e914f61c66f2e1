#include "arena/mapping.hpp"

#include <doctest/doctest.h>
#include <linux/magic.h>
#include <unistd.h>

#include "arena/page_size.hpp"
#include "arena/support/base/error.hpp"
#include "tests/support/fake_root.hpp"
#include "tests/support/larderd.hpp"

namespace larder::arena {
namespace {

TEST_CASE("an arena with another boot's id is refused by readers, and replaced by the server" *
          doctest::skip(current_boot_id() == kUnknownBoot)) {
  test::Larderd server;
  server.kill();
  const Mapping old_file(server.directory().arena(), Access::read_only);
  auto superblock = load_unaligned<Superblock>(old_file.memory().data());
  superblock.boot_id[0] ^= 1;
  superblock.checksum = superblock.expected_checksum();
  // The writable mapping is a temporary, since larderd refuses an arena that is open for writing.
  store_unaligned(Mapping(server.directory().arena(), Access::read_write).memory().data(), superblock);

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

}  // namespace
}  // namespace larder::arena
