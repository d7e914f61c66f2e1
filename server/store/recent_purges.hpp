#pragma once

#include <algorithm>
#include <deque>

#include "arena/entry.hpp"
#include "arena/format.hpp"

namespace larder::server {

// The ranges of the latest purges, to refuse the answers that were in flight during them.
class RecentPurges {
 public:
  explicit RecentPurges(arena::Epoch epoch) noexcept : epoch_(epoch) {}

  [[nodiscard]] arena::Epoch epoch() const noexcept { return epoch_; }

  void raise(arena::KeyRange range) {
    ranges_.push_back(std::move(range));
    if (ranges_.size() > kRemembered) ranges_.pop_front();
    ++epoch_;
  }

  // A ticket from before the oldest purge that is remembered may have been overtaken by anything.
  [[nodiscard]] bool admit(Bytes key, arena::Epoch ticket) const noexcept {
    const arena::Epoch purges_since = epoch_ - ticket;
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
