#include "client/resolver/sources/upstream_health.hpp"

#include <algorithm>
#include <cstdlib>

namespace larder::resolver {
namespace {

constexpr unsigned kProbesForDown = 3;
constexpr std::chrono::seconds kProbeIntervalIfDown(2);
constexpr std::chrono::seconds kTrialPause(30);
constexpr std::chrono::minutes kLossMemory(15);
constexpr std::chrono::seconds kDownLogPause(10);
constexpr Milliseconds kErrorLatency(500);

Microseconds time_between(Clock::time_point from, Clock::time_point to) {
  return std::max(std::chrono::duration_cast<Microseconds>(to - from), Microseconds(1));
}

}  // namespace

bool UpstreamHealth::record_response(Clock::time_point sent_at, Clock::time_point now) noexcept {
  const Microseconds sample = time_between(sent_at, now);
  const auto bucket = std::ranges::lower_bound(kLatencyBounds, sample) - kLatencyBounds.begin();
  totals_.responses[bucket].fetch_add(1, std::memory_order_relaxed);
  totals_.latency_microseconds.fetch_add(sample.count(), std::memory_order_relaxed);
  measure_round_trip(sample);
  if (is_silent_.load(std::memory_order_relaxed) || is_down()) {
    is_silent_.store(false, std::memory_order_relaxed);
    latency_.store(sample.count(), std::memory_order_relaxed);
  } else {
    smooth_latency(sample);
  }
  return mark_up(now);
}

bool UpstreamHealth::record_probe_response(Clock::time_point sent_at, Clock::time_point now) noexcept {
  // A server has the answer to a probe at hand, so a probe can show that it is slow but not that it is fast.
  const Microseconds sample = time_between(sent_at, now);
  if (sample > timeout()) measure_round_trip(sample);
  if (is_down()) latency_.store(sample.count(), std::memory_order_relaxed);
  return mark_up(now);
}

void UpstreamHealth::record_timeout(Clock::time_point sent_at, Clock::time_point now) noexcept {
  totals_.failures.fetch_add(1, std::memory_order_relaxed);
  const Microseconds waited = time_between(sent_at, now);
  if (has_responded_since(sent_at)) return smooth_latency(waited);
  is_silent_.store(true, std::memory_order_relaxed);
  latency_.store(std::max(latency(), waited).count(), std::memory_order_relaxed);
}

void UpstreamHealth::record_error() noexcept { smooth_latency(kErrorLatency); }

void UpstreamHealth::record_loss(Clock::time_point now) noexcept { lossy_until_.set(now + kLossMemory); }

bool UpstreamHealth::record_unreachable(Clock::time_point now) noexcept {
  totals_.failures.fetch_add(1, std::memory_order_relaxed);
  return mark_down(now);
}

bool UpstreamHealth::record_probe(Clock::time_point now) noexcept {
  return (is_down() || unanswered_probes_.fetch_add(1, std::memory_order_relaxed) >= kProbesForDown) && mark_down(now);
}

bool UpstreamHealth::claim_probe(Clock::time_point now) noexcept {
  return next_probe_.claim(now, is_down() ? kProbeIntervalIfDown : kProbeInterval);
}

bool UpstreamHealth::claim_trial(Clock::time_point now) noexcept { return next_trial_.claim(now, kTrialPause); }

// This is TCP's timeout (RFC 6298), as in Unbound, with two changes. A few slow names raise it to a second at most, and
// it keeps a margin when the deviation of a steady upstream falls to nothing.
Microseconds UpstreamHealth::timeout() const noexcept {
  const Microseconds round_trip(round_trip_.load(std::memory_order_relaxed));
  const Microseconds deviation(deviation_.load(std::memory_order_relaxed));
  return std::max(std::min<Microseconds>(round_trip + 4 * deviation, std::chrono::seconds(1)), round_trip * 3 / 2);
}

void UpstreamHealth::smooth_latency(Microseconds sample) noexcept {
  const Microseconds before = latency();
  latency_.store((before.count() == 0 ? sample : before + (sample - before) / 4).count(), std::memory_order_relaxed);
}

void UpstreamHealth::measure_round_trip(Microseconds sample) noexcept {
  const Microseconds::rep before = round_trip_.load(std::memory_order_relaxed);
  const Microseconds::rep deviation = deviation_.load(std::memory_order_relaxed);
  const Microseconds::rep error = sample.count() - before;
  round_trip_.store(before == 0 ? error : before + error / 4, std::memory_order_relaxed);
  deviation_.store(before == 0 ? error / 2 : deviation + (std::abs(error) - deviation) / 4, std::memory_order_relaxed);
}

bool UpstreamHealth::mark_up(Clock::time_point now) noexcept {
  last_received_at_.set(now);
  unanswered_probes_.store(0, std::memory_order_relaxed);
  if (!is_down()) return false;
  returned_at_.set(now);
  is_down_.store(false, std::memory_order_relaxed);
  return logged_as_down_.exchange(false, std::memory_order_relaxed);
}

bool UpstreamHealth::mark_down(Clock::time_point now) noexcept {
  if (!is_down_.exchange(true, std::memory_order_relaxed)) next_trial_.set(now + kTrialPause);
  if (logged_as_down_.load(std::memory_order_relaxed)) return false;
  return next_log_line_.claim(now, kDownLogPause) && !logged_as_down_.exchange(true, std::memory_order_relaxed);
}

}  // namespace larder::resolver
