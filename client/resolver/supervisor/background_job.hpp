#pragma once

#include <sys/eventfd.h>

#include <exception>
#include <functional>
#include <thread>
#include <utility>

#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "arena/support/daemon/event_loop.hpp"

namespace larder::resolver {

// Runs one function at a time on another thread, and calls back from the event loop once that thread has exited.
class BackgroundJob {
 public:
  // The argument is what the function threw, or null.
  using OnEnd = std::function<void(const std::exception_ptr&)>;

  BackgroundJob(program::EventLoop& loop, OnEnd on_end)
      : on_end_(std::move(on_end)), watch_(loop, ended_.get(), program::Watch::For::reading, [this] { end(); }) {}

  // Requires !running(). A thread that cannot be started is reported like a function that throws.
  void start(std::function<void()> work) noexcept {
    running_ = true;
    try {
      thread_ = std::jthread([this, work = std::move(work)] {
        try {
          work();
          announce_end(nullptr);
        } catch (...) {
          announce_end(std::current_exception());
        }
      });
    } catch (...) {
      announce_end(std::current_exception());
    }
  }

  [[nodiscard]] bool running() const noexcept { return running_; }

 private:
  static Fd open_event() {
    Fd event(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
    if (!event) throw os_error("cannot open an eventfd");
    return event;
  }

  void announce_end(std::exception_ptr failure) noexcept {
    failure_ = std::move(failure);
    ::eventfd_write(ended_.get(), 1);
  }

  void end() {
    eventfd_t count = 0;
    if (::eventfd_read(ended_.get(), &count) != 0) return;
    if (thread_.joinable()) thread_.join();
    running_ = false;
    on_end_(std::exchange(failure_, nullptr));
  }

  OnEnd on_end_;
  Fd ended_ = open_event();
  program::Watch watch_;
  bool running_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace larder::resolver
