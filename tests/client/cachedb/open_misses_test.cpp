#include "client/cachedb/open_misses.hpp"

#include <doctest/doctest.h>

namespace larder::cachedb {
namespace {

TEST_CASE("a SET takes the epoch of its own client's miss, else of another's, and only once") {
  OpenMisses misses;
  misses.open(7, 1, 10, kBootTime);
  misses.open(7, 2, 11, kBootTime);
  misses.open(8, 3, 12, kBootTime);

  CHECK(misses.close(7, 2) == 11U);
  CHECK(misses.close(7, 3) == 10U);
  CHECK_FALSE(misses.close(7, 1));
}

TEST_CASE("a second miss of one key does not lend its later epoch to the first one's SET") {
  OpenMisses misses;
  misses.open(7, 1, 10, kBootTime);
  misses.open(7, 1, 11, kBootTime + 1);
  CHECK(misses.close(7, 1) == 10U);
  CHECK(misses.close(7, 1) == 10U);

  misses.open(7, 1, 11, kBootTime);
  misses.open(7, 1, 12, kBootTime + 100);
  CHECK(misses.close(7, 1) == 12U);
}

TEST_CASE("misses that are never answered make room, the oldest first") {
  OpenMisses misses;
  const std::uint64_t count = OpenMisses::kCapacity + 1;
  for (std::uint64_t i = 0; i < count; ++i) misses.open(i, 1, 5, kBootTime);

  CHECK_FALSE(misses.close(0, 1));
  CHECK(misses.close(count - OpenMisses::kCapacity / 2, 1) == 5U);
}

}  // namespace
}  // namespace larder::cachedb
