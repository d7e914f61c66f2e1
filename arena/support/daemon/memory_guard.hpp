// Turns a shortage of memory into an exception. Past a cgroup's limit no allocation fails: the kernel kills the
// process.
#pragma once

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <new>
#include <optional>

#include "arena/support/base/bytes.hpp"
#include "arena/support/daemon/cgroups.hpp"

// Weak, because tests and sanitized builds do not link mimalloc.
extern "C" [[gnu::weak]] void mi_collect(bool force) noexcept;

namespace larder::program {

// What operator new throws in the programs. Its text is fit for a log.
class OutOfMemory : public std::bad_alloc {
 public:
  OutOfMemory() noexcept { was_thrown = true; }
  [[nodiscard]] const char* what() const noexcept override { return "out of memory"; }

  // For the terminate handler, to which GCC does not always show the exception.
  static inline thread_local bool was_thrown = false;
};

// The number after `label` in a file, or with no label the first. Empty if there is none, as for "max".
[[nodiscard]] inline std::optional<std::uint64_t> read_number(const std::string& path, const std::string& label = {}) {
  std::ifstream file(path);
  for (std::string word; !label.empty() && file >> word && word != label;) {
  }
  std::uint64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

// The least that any of our cgroups leaves, counting its page cache as free.
[[nodiscard]] inline std::uint64_t cgroup_memory_left() {
  std::uint64_t left = UINT64_MAX;
  for (const Cgroup& group : cgroups_of("/proc/self/cgroup", "memory")) {
    const auto limit = read_number(group.folder + (group.unified ? "/memory.max" : "/memory.limit_in_bytes"));
    if (!limit) continue;
    const auto stat = [&](const char* label) { return read_number(group.folder + "/memory.stat", label).value_or(0); };
    const std::uint64_t used = group.unified ? stat("anon") + stat("shmem") : stat("total_rss") + stat("total_shmem");
    left = std::min(left, *limit - std::min(*limit, used));
  }
  return left;
}

// While one exists, this thread's operator new throws before the cgroup's memory runs out. Hold one while reading a
// file whose size the user chooses. They do not nest.
class MemoryGuard {
 public:
  MemoryGuard() noexcept { allowance = kFirstAllowanceBytes; }
  MemoryGuard(const MemoryGuard&) = delete;
  MemoryGuard& operator=(const MemoryGuard&) = delete;
  // Freed memory counts against the cgroup until the allocator returns it to the kernel.
  ~MemoryGuard() {
    allowance = kUnlimited;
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
  static constexpr std::uint64_t kSpareBytes = 8 * kMiB;  // For the cgroup's other processes, and the kernel's tables.

  // Granting half of what is left makes checks rare when memory is plentiful, and frequent near the limit.
  [[gnu::noinline]] static void renew_allowance(std::size_t bytes) {
    allowance = kUnlimited;  // The check allocates, and so does the report of a failure.
    const std::uint64_t left = cgroup_memory_left();
    if (left < kSpareBytes || left - kSpareBytes < bytes) throw OutOfMemory();
    allowance = std::max((left - kSpareBytes - bytes) / 2, kSpareBytes / 8);
  }

  // How much may be allocated before the next check.
  static inline thread_local std::uint64_t allowance = kUnlimited;
};

}  // namespace larder::program
