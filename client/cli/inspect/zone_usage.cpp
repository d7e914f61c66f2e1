#include "client/cli/inspect/zone_usage.hpp"

#include <algorithm>
#include <cassert>

namespace larder::cli {
namespace {

constexpr Seconds kRecentSeconds = 60;

// Returns the labels in reverse order, without the root.
std::string reversed_labels(std::string_view name) {
  std::string reversed(name.size(), '\0');
  std::size_t start = name.size();
  while (!name.empty() && name[0] != 0) {
    const std::size_t label = 1 + static_cast<std::size_t>(name[0]);
    start -= label;
    name.copy(reversed.data() + start, label);
    name.remove_prefix(label);
  }
  return reversed.erase(0, start);
}

}  // namespace

void ZoneUsage::add(const ZoneUsage& other) noexcept {
  entries += other.entries;
  bytes += other.bytes;
  recent += other.recent;
  unused += other.unused;
  denials += other.denials;
}

void ZoneTally::add(const CachedAnswer& cached, Time now) {
  leaves_.push_back({.name = reversed_labels(cached.key.name),
                     .entries = 1,
                     .bytes = cached.entry.size(),
                     .recent = cached.answer.stored_at() + kRecentSeconds > now,
                     .unused = cached.entry.heat() == 0,
                     .denials = cached.is_denial(now)});
  total_.add(leaves_.back());
}

std::vector<ZoneUsage> ZoneTally::largest(std::size_t count) {
  std::sort(leaves_.begin(), leaves_.end(), [](const ZoneUsage& a, const ZoneUsage& b) { return a.name < b.name; });
  std::vector<ZoneUsage> rows;
  if (!leaves_.empty()) claim(leaves_, 0, 0, rows);
  std::stable_sort(rows.begin(), rows.end(), [](const ZoneUsage& a, const ZoneUsage& b) { return a.bytes > b.bytes; });
  rows.resize(std::min(rows.size(), count));
  return rows;
}

// Adds the rows for one subtree, and returns the usage that no row has counted. Requires at least one leaf, and that
// all leaves share their first `name_bytes`.
ZoneUsage ZoneTally::claim(Leaves leaves, std::size_t name_bytes, unsigned depth, std::vector<ZoneUsage>& rows) const {
  assert(!leaves.empty());
  const std::string_view name = std::string_view(leaves.front().name).substr(0, name_bytes);
  const bool has_children = leaves.back().name.size() > name_bytes;
  ZoneUsage rest;
  while (!leaves.empty()) {
    const std::string_view first = leaves.front().name;
    std::size_t count = 1;
    if (first.size() == name_bytes) {
      rest.add(leaves.front());
    } else {
      const std::string_view child = first.substr(0, name_bytes + 1 + first[name_bytes]);
      while (count < leaves.size() && leaves[count].name.starts_with(child)) ++count;
      rest.add(claim(leaves.first(count), child.size(), depth + 1, rows));
    }
    leaves = leaves.subspan(count);
  }
  // Most zones have two labels, so a deeper name needs a larger share to get its own row.
  const bool is_large = depth > 2 ? has_children && rest.bytes * 50 >= total_.bytes : rest.bytes * 1000 >= total_.bytes;
  if (rest.entries == 0 || (depth > 0 && !is_large)) return rest;
  rest.name = reversed_labels(name) + '\0';
  rows.push_back(std::move(rest));
  return {};
}

bool looks_flooded(const ZoneUsage& zone, const ZoneUsage& total, double share) noexcept {
  const bool is_bulk = static_cast<double>(zone.recent) >= 1000 * share && zone.recent * 2 > total.recent;
  // A healthy zone has many new, unused entries too, after a cold start or if its names are used only once.
  return is_bulk && zone.unused * 10 >= zone.entries * 9 && zone.denials * 10 >= zone.entries * 9;
}

}  // namespace larder::cli
