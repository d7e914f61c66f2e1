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

  static constexpr std::chrono::seconds kProbeInterval{1};

  // The counts that /metrics reports.
  struct Totals {
    std::atomic<std::uint64_t> queries;
    std::atomic<std::uint64_t> failures;
    std::atomic<std::uint64_t> latency_microseconds;
    // This is a histogram of latency, with a bucket for each bound and one for the rest.
    std::array<std::atomic<std::uint64_t>, kLatencyBounds.size() + 1> responses;
  };

  void record_query() noexcept { totals_.queries.fetch_add(1, std::memory_order_relaxed); }
  // These two return true if the upstream was logged as down, and the caller should log that it is back.
  bool record_response(Clock::time_point sent_at, Clock::time_point now) noexcept;
  bool record_probe_response(Clock::time_point sent_at, Clock::time_point now) noexcept;
  // Notes that a response was an answer, and not an error.
  void record_answer(Clock::time_point now) noexcept { last_answered_at_.set(now); }
  // Ranks the upstream as slower. It stays up, since the name may be to blame.
  void record_timeout(Clock::time_point sent_at, Clock::time_point now) noexcept;
  // Ranks the upstream as slower, because it hung up, or gave an error for a question that another answered.
  void record_error() noexcept;
  // Notes that a query had no response, though a retry got one promptly.
  void record_loss(Clock::time_point now) noexcept;
  // These two may mark the upstream as down. They return true if the caller should log that.
  bool record_unreachable(Clock::time_point now) noexcept;
  bool record_probe(Clock::time_point now) noexcept;

  // Returns true if a probe is due, and the caller is the one to send it and to call record_probe().
  [[nodiscard]] bool claim_probe(Clock::time_point now) noexcept;
  [[nodiscard]] Clock::time_point next_probe_at() const noexcept { return next_probe_.get(); }
  // Returns true, now and then, if the caller should try a real query on an upstream that is down. Some servers ignore
  // probes.
  [[nodiscard]] bool claim_trial(Clock::time_point now) noexcept;

  [[nodiscard]] bool is_down() const noexcept { return is_down_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool is_lossy(Clock::time_point now) const noexcept { return now < lossy_until_.get(); }
  [[nodiscard]] bool has_responded_since(Clock::time_point moment) const noexcept {
    return last_received_at_.get() > moment;
  }
  // Returns true if the upstream has been up ever since `moment`, and has answered a question in that time.
  [[nodiscard]] bool has_worked_since(Clock::time_point moment) const noexcept {
    return !is_down() && returned_at_.get() <= moment && last_answered_at_.get() > moment;
  }
  // Returns the figure by which upstreams are ranked: the smoothed latency, with penalties for timeouts and errors. It
  // is zero until the first response or timeout.
  [[nodiscard]] Microseconds latency() const noexcept { return Microseconds(latency_.load(std::memory_order_relaxed)); }
  // Returns the time within which nearly all responses come, or zero until the first.
  [[nodiscard]] Microseconds timeout() const noexcept;
  [[nodiscard]] const Totals& totals() const noexcept { return totals_; }

 private:
  void smooth_latency(Microseconds sample) noexcept;
  void measure_round_trip(Microseconds sample) noexcept;
  bool mark_up(Clock::time_point now) noexcept;
  bool mark_down(Clock::time_point now) noexcept;

  std::atomic<Microseconds::rep> latency_;
  std::atomic<Microseconds::rep> round_trip_;  // This and its mean deviation come from responses alone.
  std::atomic<Microseconds::rep> deviation_;
  std::atomic<unsigned> unanswered_probes_;
  std::atomic<bool> is_silent_;  // A query has timed out, and none has had a response since it was sent.
  std::atomic<bool> is_down_;
  std::atomic<bool> logged_as_down_;
  SharedTimePoint last_received_at_;
  SharedTimePoint last_answered_at_;
  SharedTimePoint returned_at_;
  SharedTimePoint lossy_until_;
  SharedTimePoint next_probe_;
  SharedTimePoint next_trial_;
  SharedTimePoint next_log_line_;
  Totals totals_;
};

}  // namespace larder::resolver
