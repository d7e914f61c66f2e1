#include <doctest/doctest.h>

#include "bench/simulation/patterns.hpp"
#include "bench/simulation/simulated_cache.hpp"
#include "bench/workload/split_mix.hpp"

namespace larder::bench {
namespace {

TEST_CASE("a cache full of names that had one hit takes in a new set") {
  CHECK(learn_new_set(arena::kMinArenaBytes, 0.15, 4).back() >= 0.9);
  CHECK(learn_new_set(arena::kMinArenaBytes, 0.5, 4).back() >= 0.9);
}

TEST_CASE("a flood whose names are each asked twice leaves the hot set alone") {
  CHECK(survive_flood(arena::kMinArenaBytes, 2, 0) >= 0.95);
  CHECK(survive_flood(arena::kMinArenaBytes, 2, 0.2) >= 0.95);
}

// Asks at random for this many times as many names as fit. Returns the estimates for the last part of that.
arena::HitRatios estimates_for(double arenas_of_names) {
  constexpr std::array<std::uint8_t, 104> kValue{};
  constexpr std::uint64_t kRoom = 60'000;
  SimulatedCache cache(arena::kMinArenaBytes);
  SplitMix random(1);
  for (std::uint64_t step = 0; step < 10 * kRoom; ++step) {
    const std::uint64_t key = random.below(std::llround(arenas_of_names * kRoom));
    if (!cache.look_up(object_bytes(key))) cache.insert({object_bytes(key), kValue, kLastTime});
    if (step % 25 == 0) cache.pass_a_second();
  }
  return cache.arena().header().estimates().value();
}

TEST_CASE("the estimates tell whether more memory would help") {
  const auto [half, present, twice] = estimates_for(1.5);
  CHECK(half == doctest::Approx(0.33).epsilon(0.06));
  CHECK(present == doctest::Approx(0.66).epsilon(0.03));
  CHECK(twice > 0.95);

  const arena::HitRatios roomy = estimates_for(0.2);
  CHECK(roomy.front() == roomy.back());
}

}  // namespace
}  // namespace larder::bench
