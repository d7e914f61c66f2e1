#include "server/host/huge_pages.hpp"

#include <doctest/doctest.h>

#include "server/host/memory_limit.hpp"
#include "tests/support/fake_root.hpp"

namespace larder::server {
namespace {

TEST_CASE("a shortfall of huge pages is put down to the arena's size only if no other whole page would fit") {
  const auto shortfall = [](std::size_t arena_mib, std::size_t huge_mib, std::size_t page_mib) {
    return describe_shortfall({arena_mib * kMiB, huge_mib * kMiB, page_mib * kMiB});
  };
  CHECK(shortfall(256, 256, 32).empty());
  CHECK(shortfall(256, 0, 512).starts_with("0 B of the arena's 256 MiB is on huge pages: a huge page has 512 MiB"));
  CHECK(shortfall(100, 96, 32).find("a huge page has 32 MiB") != std::string::npos);
  CHECK(shortfall(100, 64, 32).find("too few free huge pages") != std::string::npos);
  CHECK(shortfall(100, 98, 2).find("too few free huge pages") != std::string::npos);
}

TEST_CASE_FIXTURE(test::FakeRoot, "hugetlbfs takes an arena of whole pages from the pool of its page size") {
  const auto obstacle = [&](std::size_t bytes) { return hugetlbfs_obstacle(bytes, 512 * kMiB, root()); };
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
}  // namespace larder::server
