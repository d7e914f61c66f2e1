#pragma once

#include <sys/signalfd.h>

#include <csignal>

#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "arena/support/daemon/event_loop.hpp"

namespace larder::resolver {

// The supervisor sends this to a worker once its replacement is serving.
inline constexpr int kRetireSignal = SIGUSR1;

// Delivers signals through the event loop. They stay blocked and are read from a descriptor, so that none is lost or
// mishandled around a fork.
class Signals {
 public:
  static sigset_t block() noexcept {
    sigset_t set;
    ::sigemptyset(&set);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGCHLD, kRetireSignal}) ::sigaddset(&set, signal);
    ::sigprocmask(SIG_BLOCK, &set, nullptr);
    std::signal(SIGCHLD, SIG_DFL);  // If it were left ignored, waitpid() would not report dead workers.
    return set;
  }

  Signals(program::EventLoop& loop, std::function<void(int)> handler)
      : fd_(open()), watch_(loop, fd_.get(), program::Watch::For::reading, [this, handler = std::move(handler)] {
          signalfd_siginfo info{};
          while (::read(fd_.get(), &info, sizeof info) == sizeof info) handler(static_cast<int>(info.ssi_signo));
        }) {}

 private:
  static Fd open() {
    const sigset_t set = block();
    Fd fd(::signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
    if (!fd) throw os_error("cannot watch for signals");
    return fd;
  }

  Fd fd_;
  program::Watch watch_;
};

}  // namespace larder::resolver
