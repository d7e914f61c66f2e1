// Owning wrappers around libevent. Callbacks run on the loop's thread, and an exception from one leaves run().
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

  // For callbacks that libevent calls directly: keeps an exception from crossing its C frames.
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

// A callback that waits for something. Destroying it stops the wait. Its callback may destroy it, as its last act.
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

// Calls back for as long as a descriptor is ready, from construction until stop(). Destroy it before closing that.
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

class SignalWatch : public Event {
 public:
  SignalWatch(EventLoop& loop, int signal, Callback callback);
};

}  // namespace larder::program
