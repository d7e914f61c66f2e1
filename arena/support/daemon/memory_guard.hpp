// Turns a shortage of memory into an exception. This is needed because an allocation beyond a cgroup's limit does not
// fail: the kernel kills the process instead.
#pragma once

#include <algorithm>
#include <cstdint>
#include <new>

#include "arena/support/base/bytes.hpp"
#include "arena/support/daemon/cgroups.hpp"

// The symbol is weak because tests and sanitized builds do not link mimalloc.
extern "C" [[gnu::weak]] void mi_collect(bool force) noexcept;

namespace larder::program {

// The programs' operator new throws this. Its text is suitable for a log.
class OutOfMemory : public std::bad_alloc {
 public:
  OutOfMemory() noexcept { was_thrown = true; }
  [[nodiscard]] const char* what() const noexcept override { return "out of memory"; }

  // The terminate handler reads this flag, because GCC does not always give it the current exception.
  static inline thread_local bool was_thrown = false;
};

// While a guard exists, this thread's operator new throws before the cgroup's memory runs out. Hold one while reading a
// file whose size the user chooses. Requires that the thread holds no other guard.
class MemoryGuard {
 public:
  MemoryGuard() noexcept { allowance = kFirstAllowanceBytes; }
  MemoryGuard(const MemoryGuard&) = delete;
  MemoryGuard& operator=(const MemoryGuard&) = delete;
  ~MemoryGuard() {
    allowance = kUnlimited;
    release_freed_memory();
  }

  // Freed memory counts against the cgroup until the allocator returns it to the kernel.
  static void release_freed_memory() noexcept {
    if (mi_collect != nullptr) mi_collect(true);
  }

  // Throws OutOfMemory if `bytes` more would not fit. Call it for memory that does not come from operator new.
  static void claim(std::size_t bytes) {
    if (bytes > allowance) [[unlikely]]
      return renew_allowance(bytes);
    allowance -= bytes;
  }

 private:
  static constexpr std::uint64_t kUnlimited = UINT64_MAX;
  static constexpr std::uint64_t kFirstAllowanceBytes = 2 * kMiB;
  // This much is left for the cgroup's other processes and for the kernel's page tables.
  static constexpr std::uint64_t kSpareBytes = 8 * kMiB;

  // Granting half of what is left makes checks rare when memory is plentiful, and frequent near the limit.
  [[gnu::noinline]] static void renew_allowance(std::size_t bytes) {
    allowance = kUnlimited;  // The check allocates, and so does the report of a failure.
    const std::uint64_t left = cgroup_memory_left();
    if (left < kSpareBytes || left - kSpareBytes < bytes) throw OutOfMemory();
    allowance = std::max((left - kSpareBytes - bytes) / 2, kSpareBytes / 8);
  }

  // The thread may allocate this many bytes before the next check.
  static inline thread_local std::uint64_t allowance = kUnlimited;
};

}  // namespace larder::program
