#pragma once

#include <array>
#include <atomic>

#include "client/resolver/basics.hpp"

namespace larder::resolver {

// A moment that processes share. Zeroed memory is long ago.
class SharedMoment {
 public:
  [[nodiscard]] Clock::time_point get() const noexcept {
    return Clock::time_point(Clock::duration(ticks_.load(std::memory_order_relaxed)));
  }
  void set(Clock::time_point moment) noexcept {
    ticks_.store(moment.time_since_epoch().count(), std::memory_order_relaxed);
  }
  // If the moment has come, puts it off by `interval`. True for just one of the processes that try at once.
  [[nodiscard]] bool claim(Clock::time_point now, Clock::duration interval) noexcept {
    Clock::rep due = ticks_.load(std::memory_order_relaxed);
    return due <= now.time_since_epoch().count() &&
           ticks_.compare_exchange_strong(due, (now + interval).time_since_epoch().count(), std::memory_order_relaxed);
  }

 private:
  std::atomic<Clock::rep> ticks_;
};

// What all workers know of one upstream. They race to update it, and a lost update only blurs an estimate.
class Health {
 public:
  static constexpr auto kLatencyBounds =
      std::to_array<Microseconds>({Microseconds(250), Milliseconds(1), Milliseconds(4), Milliseconds(16),
                                   Milliseconds(64), Milliseconds(256), Milliseconds(1024)});

  struct Totals {
    std::atomic<std::uint64_t> queries;
    std::atomic<std::uint64_t> failures;
    std::atomic<std::uint64_t> latency_microseconds;
    std::array<std::atomic<std::uint64_t>, kLatencyBounds.size() + 1> responses;  // By the first bound that holds.
  };

  void note_query() noexcept { totals_.queries.fetch_add(1, std::memory_order_relaxed); }
  // True if the log said that it was down, and should now say that it is back.
  bool note_response(Clock::time_point sent_at, Clock::time_point now) noexcept;
  // These return true if the log should say that it is down.
  bool note_timeout(Clock::time_point sent_at, Clock::time_point now) noexcept;
  bool note_unreachable(Clock::time_point now) noexcept;
  // It gave an error for a question that another upstream could answer.
  void note_unhelpful() noexcept;

  [[nodiscard]] bool is_down() const noexcept { return strikes_.load(std::memory_order_relaxed) >= kStrikesForDown; }
  // Whether the caller may try it, though it is down. The pauses between trials double.
  [[nodiscard]] bool claim_trial(Clock::time_point now) noexcept;
  // Smoothed. Zero until it has been asked.
  [[nodiscard]] Microseconds latency() const noexcept { return Microseconds(latency_.load(std::memory_order_relaxed)); }
  [[nodiscard]] const Totals& totals() const noexcept { return totals_; }

 private:
  static constexpr unsigned kStrikesForDown = 3;

  void blend_latency(Microseconds sample) noexcept;
  bool strike(unsigned count, Clock::time_point now) noexcept;

  std::atomic<Microseconds::rep> latency_;
  std::atomic<unsigned> strikes_;  // Failures since its last response.
  std::atomic<unsigned> trials_;   // Since it went down.
  std::atomic<bool> logged_as_down_;
  SharedMoment heard_at_;
  SharedMoment next_trial_;
  SharedMoment next_log_line_;
  Totals totals_;
};

}  // namespace larder::resolver
