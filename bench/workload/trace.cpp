#include "bench/workload/trace.hpp"

#include <algorithm>
#include <cmath>

#include "bench/workload/split_mix.hpp"

namespace larder::bench {
namespace {

constexpr double kZipfExponent = 0.9;

// Returns a Zipf rank, from 1 up. It uses rejection-inversion (Hörmann and Derflinger, 1996), which needs no table.
std::uint64_t zipf_rank(std::uint64_t names, SplitMix& random) noexcept {
  constexpr double kRise = 1 - kZipfExponent;
  const auto area = [](double rank) { return std::pow(rank, kRise) / kRise; };
  const double low = area(1.5) - 1;
  const double high = area(static_cast<double>(names) + 0.5);
  while (true) {
    const double point = low + random.fraction() * (high - low);
    const double rank = std::clamp(std::round(std::pow(point * kRise, 1 / kRise)), 1.0, static_cast<double>(names));
    if (point >= area(rank + 0.5) - std::pow(rank, -kZipfExponent)) return static_cast<std::uint64_t>(rank);
  }
}

}  // namespace

EntryNumber Trace::at(std::uint64_t step) const noexcept {
  SplitMix random(~step);  // The complement keeps this seed apart from the entries' seeds.
  if (random.fraction() < one_time_share) return kFirstOneTimeEntry + step;
  switch (order) {
    case Order::sequence: return first + step % names;
    case Order::uniform: return first + random.below(names);
    case Order::zipf: return first + zipf_rank(names, random) - 1;
  }
  return first;
}

}  // namespace larder::bench
