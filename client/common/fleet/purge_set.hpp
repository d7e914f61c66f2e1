// A fleet's purges are a set of text lines. Copies of the set can be merged in any order, so any host can restore what
// Valkey has lost. There are three kinds of line:
//
//   SERIAL name ID NAME
//   SERIAL subtree ID NAME
//   SERIAL horizon SUM
//
// A horizon replaces all the lines that sort before it, which keeps the set small. SUM is the sum of their hashes, in
// which an earlier horizon counts as its own SUM. A host compares SUM with the lines that it has applied, to tell
// whether it missed a purge.
//
// The numbers are 16 hexadecimal digits. The serial only orders the lines, and the random ID keeps each one unique. A
// line of any other form purges everything, so a later version can add kinds.
#pragma once

#include <array>
#include <atomic>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "client/common/fleet/format.hpp"
#include "client/common/purge/name_set.hpp"

namespace larder::fleet {

using purge::Target;

class PurgeSet {
 public:
  // When the set would grow past kMaxLines, a horizon takes the place of all but the last kKeptLines.
  static constexpr std::size_t kMaxLines = 4096;
  static constexpr std::size_t kKeptLines = kMaxLines / 2;
  // One purge has at most this many names, so that they fit beside the kept lines and survive the next horizon.
  static constexpr std::size_t kMaxTargets = 2000;
  static_assert(kMaxTargets <= kKeptLines && 1 + kKeptLines + kMaxTargets <= kMaxLines);

  // Adds a line unless a horizon has replaced it. Returns whether the set changed.
  bool add(const std::string& line);
  [[nodiscard]] const std::set<std::string>& lines() const noexcept { return lines_; }

  // Returns the lines that record a new purge: one for each target, in order, and then a horizon if one is due. Throws
  // if there are more than kMaxTargets.
  [[nodiscard]] std::vector<std::string> lines_for(std::span<const Target> targets) const;

  // Returns what to purge from a cache that has had only the purges in `applied`. That is everything, if the cache
  // missed a purge that a horizon has since replaced.
  [[nodiscard]] std::vector<Target> targets_since(const PurgeSet& applied) const;

 private:
  [[nodiscard]] std::uint64_t hash_sum_before(const std::string& line) const;

  std::set<std::string> lines_;
};

// Throws if a purge has more names than PurgeSet::kMaxTargets.
void check_fits_in_log(std::size_t target_count);

// Gives each name a purge version: the sum of the hashes of the lines that cover it. A value in Valkey carries the
// version that its writer saw at the miss, and a host accepts it only if its own version is the same. One purge thus
// invalidates any number of values at once, including those in flight, without relying on clocks.
//
// Workers share this object, and zeroed memory stands for no purges. Each purge adds to one cell, chosen by a hash of
// its target. A purge of one name therefore costs the other names in its cell a miss in Valkey.
class PurgeVersions {
 public:
  // Recomputes the versions from `purges`. Requires that no other thread is publishing.
  void publish(const PurgeSet& purges);
  [[nodiscard]] PurgeVersion of(std::string_view labels) const noexcept;

 private:
  static constexpr std::size_t kCells = 65536;

  [[nodiscard]] static std::size_t cell_of(std::string_view labels, bool subtree) noexcept;

  std::array<std::atomic<PurgeVersion>, kCells> cells_;
};

}  // namespace larder::fleet
