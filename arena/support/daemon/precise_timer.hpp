#pragma once

#include <sys/timerfd.h>
#include <unistd.h>

#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "arena/support/daemon/event_loop.hpp"

namespace larder::program {

// Works like Timer, and is precise even in a loop with coarse timers. Making all of a loop's timers precise would cost
// a system call in every turn.
class PreciseTimer {
 public:
  PreciseTimer(EventLoop& loop, Event::Callback callback)
      : fd_(open()), watch_(loop, fd_.get(), Watch::For::reading, [this, callback = std::move(callback)] {
          std::uint64_t expirations = 0;
          if (read(fd_.get(), &expirations, sizeof expirations) > 0) callback();
        }) {}

  // A delay of zero stops the timer.
  void start(std::chrono::microseconds delay) noexcept {
    const itimerspec time{.it_value = {delay.count() / 1'000'000, delay.count() % 1'000'000 * 1000}};
    timerfd_settime(fd_.get(), 0, &time, nullptr);
  }
  void stop() noexcept { start({}); }

 private:
  static Fd open() {
    Fd fd(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
    if (!fd) throw os_error("cannot make a timer");
    return fd;
  }

  Fd fd_;
  Watch watch_;
};

}  // namespace larder::program
