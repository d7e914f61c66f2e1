#include "arena/ring.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "arena/support/base/error.hpp"

namespace larder::arena {

Fd Ring::create() {
  Fd fd(memfd_create("larder-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd || fallocate(fd.get(), 0, 0, kRingBytes) != 0 ||
      fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw os_error("cannot make a ring for inserts");
  }
  return fd;
}

Ring::Ring(int fd) {
  // Any other kind of file could raise SIGBUS, by shrinking or by having a hole on hugetlbfs.
  const int seals = fcntl(fd, F_GET_SEALS);
  struct stat status = {};
  struct statfs filesystem = {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(fd, &status) != 0 || status.st_size != kRingBytes ||
      fstatfs(fd, &filesystem) != 0 || filesystem.f_type != TMPFS_MAGIC) {
    throw Error("its ring is not a sealed memfd of " + std::to_string(kRingBytes) + " bytes");
  }
  void* memory = mmap(nullptr, kRingBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
  if (memory == MAP_FAILED) throw os_error("cannot map a ring");
  memory_.reset(static_cast<std::uint8_t*>(memory));
}

void Ring::Unmap::operator()(std::uint8_t* memory) const noexcept { munmap(memory, kRingBytes); }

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
