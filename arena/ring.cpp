#include "arena/ring.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

namespace larder::arena {

Fd Ring::create() { return SealedMemory::create("larder-ring", kRingBytes, "a ring for inserts"); }

Ring::Ring(int fd) : memory_(fd, kRingBytes, "its ring", SealedMemory::Pages::at_once) {}

void Ring::write_profile(std::string_view profile) const noexcept {
  const std::size_t size = profile.copy(control().profile.data(), control().profile.size());
  control().profile_bytes.store(static_cast<std::uint32_t>(size), std::memory_order_release);
}

std::string Ring::read_profile() const {
  const std::size_t size = control().profile_bytes.load(std::memory_order_acquire);
  return {control().profile.data(), std::min(size, control().profile.size())};
}

// The client stores `waiting` and then reads `tail`, and the server does the reverse. All are sequentially consistent,
// so at least one side sees the other's store and no wake-up is lost.
void Ring::wait_for_tail(std::uint32_t seen, std::chrono::microseconds timeout) const noexcept {
  const timespec delay{timeout.count() / 1'000'000, timeout.count() % 1'000'000 * 1000};
  control().waiting.store(1);
  syscall(SYS_futex, &control().tail, FUTEX_WAIT, seen, &delay);
  control().waiting.store(0);
}

void Ring::publish_tail(std::uint32_t tail) const noexcept {
  control().tail.store(tail);
  if (control().waiting.load() != 0) syscall(SYS_futex, &control().tail, FUTEX_WAKE, 1);
}

}  // namespace larder::arena
