// These classes own libevent's loop and events. Callbacks run on the loop's thread. If one throws, run_once() or
// run_ready() rethrows the exception.
#pragma once

#include <chrono>
#include <exception>
#include <functional>

struct event;
struct event_base;

namespace larder::program {

class EventLoop {
 public:
  // Coarse timers may be a few milliseconds off. Precise ones cost a system call for each wait.
  enum class Timers { coarse, precise };

  explicit EventLoop(Timers timers = Timers::coarse);
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop();

  // Waits until something is ready, and runs its callbacks.
  void run_once();
  // Runs the callbacks that are ready now.
  void run_ready();

  // Runs `callback`, and saves any exception for the loop to rethrow. Use it in functions that libevent calls directly,
  // because an exception must not pass through C code.
  template <typename Callback>
  void guard(const Callback& callback) noexcept {
    try {
      callback();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
  }

  [[nodiscard]] event_base* base() const noexcept { return base_; }

 private:
  void run(int flags);

  event_base* base_;
  std::exception_ptr failure_;
};

// The base of Watch, Timer and SignalWatch, which each call back when something happens. Destroying an event cancels
// it. A callback may destroy its own event, provided that it does nothing afterwards.
class Event {
 public:
  using Callback = std::function<void()>;

  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  void stop() noexcept;

 protected:
  Event(EventLoop& loop, int fd, short what, Callback callback);
  ~Event();
  [[nodiscard]] event* handle() const noexcept { return event_; }

 private:
  EventLoop& loop_;
  Callback callback_;
  event* event_;
};

// Calls back for as long as a descriptor is ready, from construction until stop(). Destroy the watch before closing the
// descriptor.
class Watch : public Event {
 public:
  enum class For { reading, writing };

  Watch(EventLoop& loop, int fd, For readiness, Callback callback);
  void start() noexcept;
};

// Calls back once for each start().
class Timer : public Event {
 public:
  Timer(EventLoop& loop, Callback callback);
  void start(std::chrono::microseconds delay) noexcept;
  [[nodiscard]] bool running() const noexcept;
};

// Calls back from the loop each time that the process receives a signal.
class SignalWatch : public Event {
 public:
  SignalWatch(EventLoop& loop, int signal, Callback callback);
};

}  // namespace larder::program
