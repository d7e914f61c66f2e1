// A fleet's purges are a set of lines that only grows, so copies of it merge in any order, and any host can put back
// what Valkey has lost.
//
//   SERIAL name ID NAME
//   SERIAL subtree ID NAME
//   SERIAL horizon SUM        stands for all earlier lines, which are dropped; SUM adds up their hashes, and any
//   earlier SUM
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
  // The most names in one purge. They fit beside the kept lines, and the next purge's horizon keeps them all.
  static constexpr std::size_t kMaxTargets = 2000;
  static_assert(kMaxTargets <= kKeptLines && 1 + kKeptLines + kMaxTargets <= kMaxLines);

  // Returns whether the set changed.
  bool add(const std::string& line);
  [[nodiscard]] const std::set<std::string>& lines() const noexcept { return lines_; }

  // The lines that record a new purge: one for each target, in order, and then a horizon if one is due. Throws if there
  // are more than kMaxTargets.
  [[nodiscard]] std::vector<std::string> lines_for(std::span<const Target> targets) const;

  // What a cache must lose that has had only the purges in `applied`. That is everything, if it missed some that lie
  // behind the horizon.
  [[nodiscard]] std::vector<Target> targets_since(const PurgeSet& applied) const;

 private:
  [[nodiscard]] std::uint64_t weight_before(const std::string& line) const;

  std::set<std::string> lines_;
};

// Throws if one purge of this many names does not fit in the log, which is to say more than PurgeSet::kMaxTargets.
void check_fits_in_log(std::size_t target_count);

// Gives each name a stamp: the sum of the hashes of the lines that cover it. A value in Valkey bears the stamp that
// its writer saw at the miss, and serves only a host that sees the same. So one purge disowns any number of values at
// once, those in flight too, and no clock has a say.
//
// Workers share one of these, and zeroed memory is the empty set's. Each purge adds to one cell, chosen by a hash of
// its target. Names that share a cell cost each other a miss in Valkey.
class PurgeVersions {
 public:
  // From one thread at a time.
  void publish(const PurgeSet& purges);
  [[nodiscard]] PurgeVersion of(std::string_view labels) const noexcept;

 private:
  static constexpr std::size_t kCells = 65536;

  [[nodiscard]] static std::size_t cell_of(std::string_view labels, bool subtree) noexcept;

  std::array<std::atomic<PurgeVersion>, kCells> cells_;
};

}  // namespace larder::fleet
