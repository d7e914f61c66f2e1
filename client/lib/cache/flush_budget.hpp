#pragma once

#include <algorithm>
#include <chrono>

namespace larder::cache {

// Limits how often Handle::flush_briefly() waits, and for what share of the time. After a quiet spell it allows a
// burst, so the misses of an idle host are all waited for, even if one wait is slow.
class FlushBudget {
 public:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool allows_wait(Clock::time_point now) const noexcept {
    return now >= count_repaid_at_ && now >= time_repaid_at_;
  }

  void record_wait(Clock::time_point start, Clock::time_point end) noexcept {
    count_repaid_at_ = std::max(count_repaid_at_, start - kBurstWaits * kInterval) + kInterval;
    // A longer wait means that this process was not running, which should not turn settling off for long.
    const Clock::duration waited = std::min<Clock::duration>(end - start, kBurstTime);
    time_repaid_at_ = std::max(time_repaid_at_, start - kBurstTime * kTimeRatio) + waited * kTimeRatio;
  }

 private:
  // One wait in each interval, and this many in a burst.
  static constexpr std::chrono::milliseconds kInterval{2};
  static constexpr int kBurstWaits = 64;
  // One part in 32 of the time, and this much in a burst.
  static constexpr int kTimeRatio = 32;
  static constexpr std::chrono::milliseconds kBurstTime{60};

  Clock::time_point count_repaid_at_ = Clock::time_point::min();
  Clock::time_point time_repaid_at_ = Clock::time_point::min();
};

}  // namespace larder::cache
