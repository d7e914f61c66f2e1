#pragma once

#include <bitset>
#include <span>
#include <string>
#include <vector>

#include "arena/scan/range_set.hpp"

namespace larder::purge {

// What a purge is about: a name, or a name and all names below it. The default is every name.
struct Target {
  std::string name = std::string(1, '\0');  // The name is in wire form.
  bool subtree = true;

  // Returns the bytes that the keys of the name's entries start with.
  [[nodiscard]] std::string labels() const;
  [[nodiscard]] arena::KeyRange range() const;
};

// The targets of a purge or a search. Testing an entry takes about as long for a million targets as for one.
class NameSet {
 public:
  explicit NameSet(std::span<const Target> targets);

  // Returns whether the entry is about one of the names. This works for Unbound's entries too, whose names are in their
  // values.
  [[nodiscard]] bool covers(const arena::Entry& entry) const noexcept;

  // Returns the ranges that hold the keys of the covered entries, other than Unbound's.
  [[nodiscard]] const std::vector<arena::KeyRange>& ranges() const noexcept { return ranges_.ranges(); }
  [[nodiscard]] bool has_subtrees() const noexcept { return subtree_lengths_.any(); }
  // Returns Target::labels() of each target.
  [[nodiscard]] const std::vector<std::string>& labels() const noexcept { return labels_; }

 private:
  [[nodiscard]] bool covers_key(Bytes key) const noexcept;
  [[nodiscard]] std::size_t filter_bit(Bytes labels) const noexcept;

  arena::RangeSet ranges_;
  std::vector<std::string> labels_;
  // These four members rule out nearly every other key, far faster than a search of the ranges would.
  std::string common_prefix_;
  std::bitset<256> name_lengths_;
  std::bitset<256> subtree_lengths_;
  std::vector<bool> filter_;  // This is a Bloom filter of the targets' labels, with one hash.
};

}  // namespace larder::purge
