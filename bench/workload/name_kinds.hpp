// In the realistic workload, one name can have several entries: one for each type that clients ask of it. Every period
// of 100 entries has the same 69 names' worth of kinds, in the order below, and a name's entries are adjacent.
#pragma once

#include <array>

#include "bench/workload/workload.hpp"

namespace larder::bench {

// Names are numbered as entries are, with those that are asked only once from kFirstOneTimeEntry up.
using NameNumber = std::uint64_t;

struct NameKind {
  std::uint64_t first_name;  // These two count from the start of a period.
  std::uint64_t first_entry;
  std::uint64_t names;
  std::uint64_t entries_a_name;
  std::array<dns::Type, 3> types;
};

inline constexpr std::uint64_t kPeriodNames = 69;
inline constexpr std::uint64_t kPeriodEntries = 100;
inline constexpr std::array<NameKind, 6> kNameKinds = {{
    {0, 0, 38, 1, {dns::Type::a}},
    {38, 38, 13, 2, {dns::Type::a, dns::Type::aaaa}},
    {51, 64, 9, 3, {dns::Type::a, dns::Type::aaaa, dns::Type::https}},
    {60, 91, 4, 1, {dns::Type::ptr}},
    {64, 95, 3, 1, {dns::Type::txt}},
    {67, 98, 2, 1, {dns::Type::mx}},
}};

// Says which name an entry belongs to, and which of that name's entries it is.
struct EntryPlace {
  const NameKind* kind;
  NameNumber name;
  std::uint64_t position;
};

[[nodiscard]] constexpr EntryPlace place_of(EntryNumber entry) noexcept {
  const std::uint64_t base = entry & kFirstOneTimeEntry;
  const std::uint64_t offset = (entry - base) % kPeriodEntries;
  const NameKind* kind = &kNameKinds.back();
  while (kind->first_entry > offset) --kind;
  const std::uint64_t within = offset - kind->first_entry;
  const NameNumber period_start = base + (entry - base) / kPeriodEntries * kPeriodNames;
  return {kind, period_start + kind->first_name + within / kind->entries_a_name, within % kind->entries_a_name};
}

[[nodiscard]] constexpr const NameKind& kind_of(NameNumber name) noexcept {
  const NameKind* kind = &kNameKinds.back();
  while (kind->first_name > name % kFirstOneTimeEntry % kPeriodNames) --kind;
  return *kind;
}

[[nodiscard]] constexpr EntryNumber first_entry_of(NameNumber name) noexcept {
  const std::uint64_t base = name & kFirstOneTimeEntry;
  const NameKind& kind = kind_of(name);
  return base + (name - base) / kPeriodNames * kPeriodEntries + kind.first_entry +
         ((name - base) % kPeriodNames - kind.first_name) * kind.entries_a_name;
}

static_assert(place_of(kPeriodEntries - 1).name == kPeriodNames - 1 && first_entry_of(place_of(166).name) == 164);

}  // namespace larder::bench
