// Holds the rules for single names, of which there may be millions. Names are kept only as 56-bit hashes. With a
// million of them, one name in about 10^10 matches by chance, and since the seed is secret nobody can choose which.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "client/resolver/local/bloom_filter.hpp"
#include "client/resolver/local/rule.hpp"
#include "client/resolver/shared_array.hpp"

namespace larder::resolver {

// A rule with its name's hash, in one word. No packed rule is zero.
using PackedRule = std::uint64_t;

// Requires a name in wire form and lower case.
[[nodiscard]] PackedRule pack_rule(Bytes name, Rule rule, std::uint64_t seed) noexcept;

// The rules of one file, as a read-only hash table of 12 bytes a rule that all workers share.
class RuleTable {
 public:
  RuleTable() = default;
  explicit RuleTable(const std::deque<PackedRule>& rules);

  // Returns all slots, of which the empty ones are zero.
  [[nodiscard]] std::span<const PackedRule> slots() const noexcept { return slots_.span(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  // Calls `visitor(rule)` for each rule that has the same name as `like`.
  template <typename Visitor>
  void for_each_of_name(PackedRule like, const Visitor& visitor) const noexcept;

 private:
  [[nodiscard]] std::size_t home_of(PackedRule rule) const noexcept;
  [[nodiscard]] std::size_t after(std::size_t slot) const noexcept { return slot + 1 == slots_.size() ? 0 : slot + 1; }

  SharedArray<PackedRule> slots_{0};
  std::size_t size_ = 0;
};

// Looks a name up in the tables of all files. Most names are in none, and one small filter says so.
class NameRules {
 public:
  NameRules() = default;
  // Requires that the tables outlive this object, and that all rules were packed with `seed`.
  NameRules(std::vector<const RuleTable*> tables, std::vector<PackedRule> cancelled, std::uint64_t seed);

  // Offers `winner` each rule that covers the name, which is in wire form and lower case.
  void match(Bytes name, Winner& winner) const noexcept;
  // Returns how many different names have a rule that blocks.
  [[nodiscard]] std::size_t blocked_names() const noexcept { return blocked_names_; }

 private:
  template <typename Visitor>
  void for_each_in_force(PackedRule like, const Visitor& visitor) const noexcept;
  [[nodiscard]] bool is_first_block_of_its_name(const PackedRule& slot) const noexcept;

  std::vector<const RuleTable*> tables_;
  std::vector<PackedRule> cancelled_;  // This is sorted.
  std::uint64_t seed_ = 0;
  BloomFilter filter_;
  std::size_t blocked_names_ = 0;
};

}  // namespace larder::resolver
