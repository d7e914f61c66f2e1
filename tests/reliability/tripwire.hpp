#pragma once

#include <csignal>
#include <functional>

#include "arena/support/base/bytes.hpp"

namespace larder::reliability {

// Calls a function just before each instruction that stores to some memory, or that touches it at all, so that
// unchanged product code can be stopped anywhere. The memory is protected; on a fault the function runs, and then the
// instruction is single-stepped with the protection off. Use one at a time, on one thread.
class Tripwire {
 public:
#if defined(__x86_64__)
  static constexpr bool kSupported = true;
#else
  static constexpr bool kSupported = false;  // It needs a trap flag that a program can set for itself.
#endif

  enum class On { store, access };

  // Requires that `pages` are whole pages, and that the function makes no access to them that would call it again.
  Tripwire(MutableBytes pages, On on, std::function<void()> function);
  Tripwire(const Tripwire&) = delete;
  Tripwire& operator=(const Tripwire&) = delete;
  ~Tripwire();

 private:
  static void on_signal(int number, siginfo_t* info, void* context);

  MutableBytes pages_;
  int protection_;
  std::function<void()> function_;
  struct sigaction old_fault_action_ = {};
  struct sigaction old_trap_action_ = {};
};

}  // namespace larder::reliability
