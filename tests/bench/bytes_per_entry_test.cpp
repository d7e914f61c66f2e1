#include <doctest/doctest.h>

#include "bench/simulation/simulation.hpp"

namespace larder::bench {
namespace {

constexpr std::size_t kArenaBytes = 64 * kMiB;

double each(std::uint64_t bytes, const FullArena& full) {
  return static_cast<double>(bytes) / static_cast<double>(full.entries);
}

TEST_CASE("a reference entry takes at most 130 bytes of a 64M arena, and 1.2 times its payload") {
  const FullArena full = fill_until_eviction(Shape::reference, kArenaBytes);
  CHECK(each(kArenaBytes, full) <= 130);
  CHECK(each(kArenaBytes, full) <= 1.2 * each(full.payload_bytes, full));
}

TEST_CASE("a small entry takes at most 22 bytes more than its payload, with the same settings") {
  const FullArena full = fill_until_eviction(Shape::small, kArenaBytes);
  CHECK(each(kArenaBytes, full) <= each(full.payload_bytes, full) + 22);
}

}  // namespace
}  // namespace larder::bench
