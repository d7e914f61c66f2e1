#pragma once

#include <string>
#include <vector>

#include "client/cli/inspect/cached.hpp"

namespace larder::cli {

struct ZoneLoad {
  std::string name;  // In wire form.
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
  std::uint64_t recent = 0;  // Entries stored in the last minute.
  std::uint64_t unused = 0;  // Entries that have had no hit.
  std::uint64_t denials = 0;

  void add(const ZoneLoad& other) noexcept;
};

// Finds the zones that take most room, at whatever depth they lie, with no list of public suffixes: going up from the
// leaves, a name gets a row once enough lies below it that no deeper row has claimed. So the rows do not overlap, and a
// flood under victim.example.co.uk shows as that, not as co.uk.
class ZoneTally {
 public:
  void add(const Cached& cached, Time now);

  [[nodiscard]] const ZoneLoad& total() const noexcept { return total_; }
  // The largest first.
  [[nodiscard]] std::vector<ZoneLoad> largest(std::size_t count);

 private:
  // These have names from the root down, without the root, so that sorting puts each subtree together.
  using Leaves = std::span<const ZoneLoad>;

  ZoneLoad claim(Leaves leaves, std::size_t name_bytes, unsigned depth, std::vector<ZoneLoad>& rows) const;

  std::vector<ZoneLoad> leaves_;
  ZoneLoad total_;
};

// Whether a zone has the marks of a random-subdomain attack: most of what is new, in bulk, and hardly ever asked twice.
// `share` is how much of the arena both were counted in.
[[nodiscard]] bool looks_flooded(const ZoneLoad& zone, const ZoneLoad& total, double share) noexcept;

}  // namespace larder::cli
