#pragma once

#include <algorithm>
#include <vector>

#include "arena/entry.hpp"

namespace larder::arena {

// Holds ranges of keys, sorted and merged where they overlap, so that one binary search tells whether a key is in any.
class RangeSet {
 public:
  explicit RangeSet(std::vector<KeyRange> ranges) {
    std::ranges::sort(ranges, {}, &KeyRange::begin);
    for (KeyRange& range : ranges) {
      if (ranges_.empty() || ranges_.back().end < range.begin) {
        ranges_.push_back(std::move(range));
      } else {
        ranges_.back().end = std::max(ranges_.back().end, range.end);
      }
    }
  }

  [[nodiscard]] const std::vector<KeyRange>& ranges() const noexcept { return ranges_; }
  [[nodiscard]] bool contains(Bytes key) const noexcept {
    const auto after = std::ranges::upper_bound(ranges_, as_text(key), std::less<>(), &KeyRange::begin);
    return after != ranges_.begin() && std::prev(after)->contains(key);
  }

 private:
  std::vector<KeyRange> ranges_;
};

}  // namespace larder::arena
