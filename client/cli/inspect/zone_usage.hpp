#pragma once

#include <string>
#include <vector>

#include "client/cli/inspect/cached_answer.hpp"

namespace larder::cli {

struct ZoneUsage {
  std::string name;  // The name is in wire form.
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
  std::uint64_t recent = 0;  // These entries were stored in the last minute.
  std::uint64_t unused = 0;  // These entries have had no hit.
  std::uint64_t denials = 0;

  void add(const ZoneUsage& other) noexcept;
};

// Finds the zones that take the most room, for `larder top`. It needs no list of public suffixes. Going up from the
// leaves, a name gets a row once enough lies below it that no deeper row has counted. So rows do not overlap, and a
// flood under victim.example.co.uk shows under that name, not under co.uk.
class ZoneTally {
 public:
  void add(const CachedAnswer& cached, Time now);

  [[nodiscard]] const ZoneUsage& total() const noexcept { return total_; }
  // Returns up to `count` zones, the largest first.
  [[nodiscard]] std::vector<ZoneUsage> largest(std::size_t count);

 private:
  // A leaf is one entry. Its name has the labels in reverse order, without the root, so that sorting puts each subtree
  // together.
  using Leaves = std::span<const ZoneUsage>;

  ZoneUsage claim(Leaves leaves, std::size_t name_bytes, unsigned depth, std::vector<ZoneUsage>& rows) const;

  std::vector<ZoneUsage> leaves_;
  ZoneUsage total_;
};

// Returns whether a zone looks like the target of a random-subdomain attack: it has many new entries, most of all that
// are new, and nearly all are denials that have had no hit. `share` is the part of the arena that was counted, from 0
// to 1.
[[nodiscard]] bool looks_flooded(const ZoneUsage& zone, const ZoneUsage& total, double share) noexcept;

}  // namespace larder::cli
