#pragma once

#include <array>
#include <atomic>

#include "client/resolver/clock.hpp"

namespace larder::resolver {

// A point in time that several processes read and write. Zeroed memory means the distant past.
class SharedTimePoint {
 public:
  [[nodiscard]] Clock::time_point get() const noexcept {
    return Clock::time_point(Clock::duration(ticks_.load(std::memory_order_relaxed)));
  }
  void set(Clock::time_point moment) noexcept {
    ticks_.store(moment.time_since_epoch().count(), std::memory_order_relaxed);
  }
  // If the time has come, moves it to `now + interval` and returns true. Only one of several racing callers gets true.
  [[nodiscard]] bool claim(Clock::time_point now, Clock::duration interval) noexcept {
    Clock::rep due = ticks_.load(std::memory_order_relaxed);
    return due <= now.time_since_epoch().count() &&
           ticks_.compare_exchange_strong(due, (now + interval).time_since_epoch().count(), std::memory_order_relaxed);
  }

 private:
  std::atomic<Clock::rep> ticks_;
};

// One upstream's latency, and whether it is down. All workers share it and update it without a lock, since a lost
// update only makes an estimate less exact.
class UpstreamHealth {
 public:
  static constexpr auto kLatencyBounds =
      std::to_array<Microseconds>({Microseconds(250), Milliseconds(1), Milliseconds(4), Milliseconds(16),
                                   Milliseconds(64), Milliseconds(256), Milliseconds(1024)});

  // The counts that /metrics reports.
  struct Totals {
    std::atomic<std::uint64_t> queries;
    std::atomic<std::uint64_t> failures;
    std::atomic<std::uint64_t> latency_microseconds;
    // This is a histogram of latency, with a bucket for each bound and one for the rest.
    std::array<std::atomic<std::uint64_t>, kLatencyBounds.size() + 1> responses;
  };

  void record_query() noexcept { totals_.queries.fetch_add(1, std::memory_order_relaxed); }
  // Returns true if the upstream was logged as down, and the caller should log that it is back.
  bool record_response(Clock::time_point sent_at, Clock::time_point now) noexcept;
  // These two return true if the caller should log that the upstream is down.
  bool record_timeout(Clock::time_point sent_at, Clock::time_point now) noexcept;
  bool record_unreachable(Clock::time_point now) noexcept;
  // Ranks the upstream as slower, because it gave an error for a question that another upstream answered.
  void record_needless_error() noexcept;

  [[nodiscard]] bool is_down() const noexcept {
    return consecutive_failures_.load(std::memory_order_relaxed) >= kFailuresForDown;
  }
  [[nodiscard]] bool has_worked_since(Clock::time_point moment) const noexcept {
    return !is_down() && last_received_at_.get() > moment;
  }
  // Returns true if the caller may send a trial query to an upstream that is down. The pauses between trials double.
  [[nodiscard]] bool claim_trial(Clock::time_point now) noexcept;
  // Returns the smoothed latency, which is zero until the first response or timeout.
  [[nodiscard]] Microseconds latency() const noexcept { return Microseconds(latency_.load(std::memory_order_relaxed)); }
  [[nodiscard]] const Totals& totals() const noexcept { return totals_; }

 private:
  static constexpr unsigned kFailuresForDown = 3;

  void smooth_latency(Microseconds sample) noexcept;
  bool count_failures(unsigned count, Clock::time_point now) noexcept;

  std::atomic<Microseconds::rep> latency_;
  std::atomic<unsigned> consecutive_failures_;
  std::atomic<unsigned> trials_;  // This counts the trials since the upstream went down.
  std::atomic<bool> logged_as_down_;
  SharedTimePoint last_received_at_;
  SharedTimePoint next_trial_;
  SharedTimePoint next_log_line_;
  Totals totals_;
};

}  // namespace larder::resolver
