#pragma once

#include <algorithm>
#include <deque>

#include "arena/entry.hpp"
#include "arena/format.hpp"

namespace larder::server {

// Remembers the ranges of the latest purges, so that the server can refuse an insert whose miss came before a purge of
// its key.
class RecentPurges {
 public:
  explicit RecentPurges(arena::Epoch epoch) noexcept : epoch_(epoch) {}

  [[nodiscard]] arena::Epoch epoch() const noexcept { return epoch_; }

  void add(arena::KeyRange range) {
    ranges_.push_back(std::move(range));
    if (ranges_.size() > kRemembered) ranges_.pop_front();
    ++epoch_;
  }

  // Returns whether no purge of the key has begun since `miss_epoch`. If some of the purges since then are forgotten,
  // any of them may have covered the key, so it returns false.
  [[nodiscard]] bool admits(Bytes key, arena::Epoch miss_epoch) const noexcept {
    const arena::Epoch purges_since = epoch_ - miss_epoch;
    if (purges_since == 0) return true;
    return purges_since <= ranges_.size() && std::none_of(ranges_.end() - purges_since, ranges_.end(),
                                                          [&](const auto& range) { return range.contains(key); });
  }

 private:
  static constexpr std::size_t kRemembered = 256;

  arena::Epoch epoch_;
  std::deque<arena::KeyRange> ranges_;
};

}  // namespace larder::server
