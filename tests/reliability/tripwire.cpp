#include "reliability/tripwire.hpp"

#include <sys/mman.h>
#include <ucontext.h>

namespace larder::reliability {
namespace {

Tripwire* armed_wire = nullptr;

void set_single_step([[maybe_unused]] void* context, [[maybe_unused]] bool on) {
#if defined(__x86_64__)
  constexpr greg_t kTrapFlag = 0x100;
  greg_t& flags = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL];
  flags = on ? flags | kTrapFlag : flags & ~kTrapFlag;
#endif
}

}  // namespace

Tripwire::Tripwire(MutableBytes pages, On on, std::function<void()> function)
    : pages_(pages), protection_(on == On::store ? PROT_READ : PROT_NONE), function_(std::move(function)) {
  armed_wire = this;
  struct sigaction action = {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &old_fault_action_);
  sigaction(SIGTRAP, &action, &old_trap_action_);
  mprotect(pages_.data(), pages_.size(), protection_);
}

Tripwire::~Tripwire() {
  mprotect(pages_.data(), pages_.size(), PROT_READ | PROT_WRITE);
  sigaction(SIGSEGV, &old_fault_action_, nullptr);
  sigaction(SIGTRAP, &old_trap_action_, nullptr);
  armed_wire = nullptr;
}

void Tripwire::on_signal(int number, siginfo_t* info, void* context) {
  const Tripwire& wire = *armed_wire;
  const MutableBytes pages = wire.pages_;
  const bool tripped = number == SIGSEGV;
  if (tripped && (info->si_addr < pages.data() || info->si_addr >= pages.data() + pages.size())) {
    sigaction(SIGSEGV, &wire.old_fault_action_, nullptr);  // Let a real fault happen again.
    return;
  }
  if (tripped) wire.function_();
  mprotect(pages.data(), pages.size(), tripped ? PROT_READ | PROT_WRITE : wire.protection_);
  set_single_step(context, tripped);
}

}  // namespace larder::reliability
