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
#include <string>
#include <vector>

#include "client/fleet/format.hpp"

namespace larder::fleet {

struct Target {
  std::string name = std::string(1, '\0');  // In wire form.
  bool subtree = true;

  [[nodiscard]] std::string labels() const;
  [[nodiscard]] arena::KeyRange range() const;
};

class PurgeSet {
 public:
  // At this size, a horizon takes the place of the older half.
  static constexpr std::size_t kMaxLines = 4096;

  // Returns whether the set changed.
  bool add(const std::string& line);
  [[nodiscard]] const std::set<std::string>& lines() const noexcept { return lines_; }

  // The lines that record a new purge: its own, then a horizon if one is due.
  [[nodiscard]] std::vector<std::string> lines_for(const Target& target) const;

  // What a cache must lose that has had only the purges in `applied`. That is everything, if it missed some that lie
  // behind the horizon.
  [[nodiscard]] std::vector<Target> targets_since(const PurgeSet& applied) const;

 private:
  [[nodiscard]] std::uint64_t weight_before(const std::string& line) const;

  std::set<std::string> lines_;
};

// Gives each name a stamp: the sum of the hashes of the lines that cover it. A value in Valkey bears the stamp that
// its writer saw at the miss, and serves only a host that sees the same. So one purge disowns any number of values at
// once, those in flight too, and no clock has a say.
//
// Workers share one of these, and zeroed memory is the empty set's. Each purge adds to one cell, chosen by a hash of
// its target. Names that share a cell cost each other a miss in Valkey.
class Stamps {
 public:
  // From one thread at a time.
  void publish(const PurgeSet& purges);
  [[nodiscard]] Stamp of(std::string_view labels) const noexcept;

 private:
  static constexpr std::size_t kCells = 65536;

  [[nodiscard]] static std::size_t cell_of(std::string_view labels, bool subtree) noexcept;

  std::array<std::atomic<Stamp>, kCells> cells_;
};

}  // namespace larder::fleet
