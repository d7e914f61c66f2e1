#include "client/resolver/sources/upstream_health.hpp"

#include <algorithm>

namespace larder::resolver {
namespace {

constexpr std::chrono::seconds kFirstTrialPause(1);
constexpr unsigned kMaxTrialDoublings = 4;
constexpr std::chrono::seconds kDownLogPause(10);
constexpr Milliseconds kNeedlessErrorLatency(500);

Microseconds time_between(Clock::time_point from, Clock::time_point to) {
  return std::max(std::chrono::duration_cast<Microseconds>(to - from), Microseconds(1));
}

}  // namespace

bool UpstreamHealth::record_response(Clock::time_point sent_at, Clock::time_point now) noexcept {
  const Microseconds sample = time_between(sent_at, now);
  const auto bucket = std::ranges::lower_bound(kLatencyBounds, sample) - kLatencyBounds.begin();
  totals_.responses[bucket].fetch_add(1, std::memory_order_relaxed);
  totals_.latency_microseconds.fetch_add(sample.count(), std::memory_order_relaxed);
  last_received_at_.set(now);
  if (consecutive_failures_.load(std::memory_order_relaxed) == 0) {
    smooth_latency(sample);
    return false;
  }
  consecutive_failures_.store(0, std::memory_order_relaxed);
  latency_.store(sample.count(), std::memory_order_relaxed);
  return logged_as_down_.exchange(false, std::memory_order_relaxed);
}

bool UpstreamHealth::record_timeout(Clock::time_point sent_at, Clock::time_point now) noexcept {
  totals_.failures.fetch_add(1, std::memory_order_relaxed);
  const Microseconds waited = time_between(sent_at, now);
  // If the upstream has answered other queries meanwhile, it is not down; only this name is slow.
  if (last_received_at_.get() > sent_at) {
    smooth_latency(waited);
    return false;
  }
  latency_.store(std::max(latency(), waited).count(), std::memory_order_relaxed);
  return count_failures(1, now);
}

bool UpstreamHealth::record_unreachable(Clock::time_point now) noexcept {
  totals_.failures.fetch_add(1, std::memory_order_relaxed);
  return count_failures(kFailuresForDown, now);
}

void UpstreamHealth::record_needless_error() noexcept { smooth_latency(kNeedlessErrorLatency); }

bool UpstreamHealth::claim_trial(Clock::time_point now) noexcept {
  const unsigned doublings = std::min(trials_.load(std::memory_order_relaxed) + 1, kMaxTrialDoublings);
  if (!next_trial_.claim(now, kFirstTrialPause * (1U << doublings))) return false;
  trials_.store(doublings, std::memory_order_relaxed);
  return true;
}

void UpstreamHealth::smooth_latency(Microseconds sample) noexcept {
  const Microseconds before = latency();
  latency_.store((before.count() == 0 ? sample : before + (sample - before) / 4).count(), std::memory_order_relaxed);
}

bool UpstreamHealth::count_failures(unsigned count, Clock::time_point now) noexcept {
  if (!is_down()) {
    trials_.store(0, std::memory_order_relaxed);
    next_trial_.set(now + kFirstTrialPause);
    consecutive_failures_.fetch_add(count, std::memory_order_relaxed);
  }
  if (!is_down() || logged_as_down_.load(std::memory_order_relaxed)) return false;
  return next_log_line_.claim(now, kDownLogPause) && !logged_as_down_.exchange(true, std::memory_order_relaxed);
}

}  // namespace larder::resolver
