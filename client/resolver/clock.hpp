// The resolver's clock and timers. Code that decides by the time takes them from outside, so that tests need not wait.
#pragma once

#include <chrono>
#include <memory>

#include "arena/clock.hpp"
#include "arena/support/daemon/precise_timer.hpp"

namespace larder::resolver {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::microseconds;
using Milliseconds = std::chrono::milliseconds;

// Calls back once for each start(). Destroying it cancels the wait.
class Timer {
 public:
  virtual ~Timer() = default;
  virtual void start(Microseconds delay) noexcept = 0;
  virtual void stop() noexcept = 0;
};

// Tells the time and makes timers. Unit tests substitute one whose time they set.
class Scheduler {
 public:
  virtual ~Scheduler() = default;
  [[nodiscard]] virtual Clock::time_point now() const noexcept = 0;
  // Returns the time in the whole seconds by which the cache's entries expire.
  [[nodiscard]] virtual Time cache_time() const noexcept = 0;
  [[nodiscard]] virtual std::unique_ptr<Timer> make_timer(std::function<void()> callback) = 0;
  // An ordinary timer may be a kernel tick late, which is up to 10 ms. This one is not, but it costs system calls.
  [[nodiscard]] virtual std::unique_ptr<Timer> make_precise_timer(std::function<void()> callback) {
    return make_timer(std::move(callback));
  }
};

// Provides the real clock, and timers that run on an event loop.
class LoopScheduler final : public Scheduler {
 public:
  explicit LoopScheduler(program::EventLoop& loop) noexcept : loop_(loop) {}
  [[nodiscard]] Clock::time_point now() const noexcept override { return Clock::now(); }
  [[nodiscard]] Time cache_time() const noexcept override { return current_time(); }
  [[nodiscard]] std::unique_ptr<Timer> make_timer(std::function<void()> callback) override {
    return std::make_unique<LoopTimer<program::Timer>>(loop_, std::move(callback));
  }
  [[nodiscard]] std::unique_ptr<Timer> make_precise_timer(std::function<void()> callback) override {
    return std::make_unique<LoopTimer<program::PreciseTimer>>(loop_, std::move(callback));
  }

 private:
  template <typename Kind>
  struct LoopTimer final : Timer {
    LoopTimer(program::EventLoop& loop, std::function<void()> callback) : timer(loop, std::move(callback)) {}
    void start(Microseconds delay) noexcept override { timer.start(delay); }
    void stop() noexcept override { timer.stop(); }
    Kind timer;
  };

  program::EventLoop& loop_;
};

}  // namespace larder::resolver
