#pragma once

#include <vector>

#include "client/resolver/local/bloom_filter.hpp"
#include "client/resolver/local/rule.hpp"

namespace larder::resolver {

// Matches a name against many wildcard patterns, while trying only a few. Each pattern is filed under one of its
// n-grams, which are runs of four bytes with no wildcard, and is tried only for names that contain that n-gram.
class PatternRules {
 public:
  PatternRules() = default;
  // Requires that the patterns outlive this object.
  explicit PatternRules(const std::vector<const Pattern*>& patterns);

  // Offers `winner` each rule that covers the name, which is in wire form and lower case.
  void match(Bytes name, Winner& winner) const noexcept;

 private:
  struct Filed {
    std::uint32_t ngram;
    const Pattern* pattern;
  };

  std::vector<Filed> filed_;           // This is sorted by n-gram.
  std::vector<const Pattern*> short_;  // These have no n-gram, and are tried for every name.
  BloomFilter ngrams_;
};

}  // namespace larder::resolver
