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
    // A longer wait means that this process was not running, and that should not turn flushing off for long.
    const Clock::duration waited = std::min<Clock::duration>(end - start, kBurstTime);
    time_repaid_at_ = std::max(time_repaid_at_, start - kBurstTime * kTimeRatio) + waited * kTimeRatio;
  }

 private:
  // On average one wait is allowed in each interval, and a burst may have this many.
  static constexpr std::chrono::milliseconds kInterval{2};
  static constexpr int kBurstWaits = 64;
  // On average waits may take one part in 32 of the time, and a burst may take this long.
  static constexpr int kTimeRatio = 32;
  static constexpr std::chrono::milliseconds kBurstTime{60};

  Clock::time_point count_repaid_at_ = Clock::time_point::min();
  Clock::time_point time_repaid_at_ = Clock::time_point::min();
};

}  // namespace larder::cache
