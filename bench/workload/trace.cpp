#include "bench/workload/trace.hpp"

#include <algorithm>
#include <cmath>

#include "bench/workload/name_kinds.hpp"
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

// Steps are laid out as entries are, so each kind of name gets its exact share of the queries.
EntryNumber visit(const Trace& trace, std::uint64_t step) noexcept {
  const auto [kind, visit_number, position] = place_of(step);
  SplitMix random(~visit_number);
  if (random.fraction() < trace.one_time_share) return kFirstOneTimeEntry + step;
  const std::uint64_t periods = std::max<std::uint64_t>(1, trace.names / kPeriodEntries);
  const std::uint64_t rank = zipf_rank(periods * kind->names, random) - 1;
  return trace.first + first_entry_of(rank / kind->names * kPeriodNames + kind->first_name + rank % kind->names) +
         position;
}

}  // namespace

EntryNumber Trace::at(std::uint64_t step) const noexcept {
  if (order == Order::visits) return visit(*this, step);
  SplitMix random(~step);  // The complement keeps this seed apart from the entries' seeds.
  if (random.fraction() < one_time_share) return kFirstOneTimeEntry + step;
  if (order == Order::sequence) return first + step % names;
  return first + (order == Order::uniform ? random.below(names) : zipf_rank(names, random) - 1);
}

Trace realistic_trace(std::uint64_t names, std::uint64_t queries) noexcept {
  const std::uint64_t periods = (names + kPeriodNames - 1) / kPeriodNames;
  const double periods_asked = static_cast<double>(queries) / kPeriodEntries;
  double distinct = 0;
  double once = 0;
  for (const NameKind& kind : kNameKinds) {
    const auto weight = [](std::uint64_t rank) { return std::pow(static_cast<double>(rank), -kZipfExponent); };
    double total_weight = 0;
    for (std::uint64_t rank = 1; rank <= periods * kind.names; ++rank) total_weight += weight(rank);
    for (std::uint64_t rank = 1; rank <= periods * kind.names; ++rank) {
      // The visits to one name follow a Poisson distribution with this mean.
      const double mean = periods_asked * static_cast<double>(kind.names) * weight(rank) / total_weight;
      distinct += 1 - std::exp(-mean);
      once += mean * std::exp(-mean);
    }
  }
  const double added = std::max(0.0, (distinct - 4 * once) / 3);  // Then (once + added) / (distinct + added) is 1/4.
  return {.order = Order::visits,
          .names = periods * kPeriodEntries,
          .one_time_share = added / (periods_asked * kPeriodNames)};
}

}  // namespace larder::bench
