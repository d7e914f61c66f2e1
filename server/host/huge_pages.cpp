#include "server/host/huge_pages.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include "arena/support/base/error.hpp"
#include "arena/support/base/madvise.hpp"
#include "arena/support/daemon/units.hpp"

namespace larder::server {
namespace {

int allocate(int fd, std::size_t position, std::size_t bytes) noexcept {
  int code = EINTR;
  while (code == EINTR) code = posix_fallocate(fd, static_cast<off_t>(position), static_cast<off_t>(bytes));
  return code;
}

// Asks the kernel to put each part of the file on a huge page. On tmpfs this works unless shmem_enabled is "deny".
// Returns the last errno, or 0.
int collapse_to_huge_pages(const arena::Mapping& mapping) noexcept {
  constexpr unsigned kAttempts = 3;
  constexpr unsigned kMaxFailures = 32;
  const MutableBytes memory = mapping.memory();
  int failure = 0;
  unsigned failures_in_a_row = 0;
  const std::size_t page = mapping.huge_page_size();
  for (std::size_t at = 0; at + page <= memory.size() && failures_in_a_row < kMaxFailures; at += page) {
    // MADV_COLLAPSE needs one small page to start from. Any more would only have to be copied.
    if (const int code = allocate(mapping.fd(), at, 1); code != 0) return code;
    int code = EAGAIN;
    for (unsigned attempt = 0; attempt < kAttempts && code == EAGAIN; ++attempt) {
      code = madvise(&memory[at], page, kMadviseCollapse) == 0 ? 0 : errno;
    }
    failures_in_a_row = code != 0 ? failures_in_a_row + 1 : 0;
    if (code != 0) failure = code;
  }
  return failure;
}

std::string cause_of_shortfall(const HugePageOutcome& outcome) {
  if (!outcome.on_tmpfs) return "the directory is not on tmpfs or hugetlbfs; choose a --dir under /dev/shm";
  if (outcome.arena_bytes - outcome.hugepage_bytes < outcome.huge_page_size &&
      outcome.arena_bytes % outcome.huge_page_size != 0) {
    return fmt::format(
        "a huge page has {} here; choose a --size that is a multiple of that, or a --dir on hugetlbfs mounted with "
        "pagesize=2M",
        program::format_size(outcome.huge_page_size));
  }
  if (outcome.collapse_failure == EINVAL) {
    return "the kernel does not collapse shared memory (it needs Linux 6.1, and transparent huge pages not denied); "
           "use a --dir on hugetlbfs, or on a tmpfs mounted with huge=always";
  }
  return "the kernel found too few free huge pages; free some memory, or use a --dir on hugetlbfs";
}

}  // namespace

std::string describe_shortfall(const HugePageOutcome& outcome) {
  if (outcome.hugepage_bytes >= outcome.arena_bytes) return {};
  return fmt::format("{} of the arena's {} is on huge pages: {}", program::format_size(outcome.hugepage_bytes),
                     program::format_size(outcome.arena_bytes), cause_of_shortfall(outcome));
}

Backing reserve_memory(const arena::Mapping& mapping, const std::string& path, HugePages policy) {
  const MutableBytes memory = mapping.memory();
  const std::string size = program::format_size(memory.size());
  struct statfs filesystem = {};
  fstatfs(mapping.fd(), &filesystem);
  const bool on_tmpfs = filesystem.f_type == TMPFS_MAGIC;

  madvise(memory.data(), memory.size(), policy == HugePages::off ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
  const int collapse_failure = on_tmpfs && policy != HugePages::off ? collapse_to_huge_pages(mapping) : 0;
  int code = allocate(mapping.fd(), 0, memory.size());
  // Unlike touching the pages, this reports a cgroup's limit as an error.
  if (code == 0 && madvise(memory.data(), memory.size(), kMadvisePopulateWrite) != 0 && errno != EINVAL) code = errno;
  if (code != 0) {
    throw Error(
        fmt::format("cannot reserve {} for '{}': {}; choose a smaller --size, or raise the limit of the file "
                    "system or the cgroup",
                    size, path, errno_text(code == EFAULT ? ENOMEM : code)));
  }

  Backing backing{mapping.hugepage_bytes()};
  if (policy == HugePages::off) return backing;
  backing.shortfall = describe_shortfall({.arena_bytes = memory.size(),
                                          .hugepage_bytes = backing.hugepage_bytes,
                                          .huge_page_size = mapping.huge_page_size(),
                                          .on_tmpfs = on_tmpfs,
                                          .collapse_failure = collapse_failure});
  if (policy == HugePages::require && !backing.shortfall.empty()) {
    throw Error("--hugepages require, but " + backing.shortfall);
  }
  return backing;
}

}  // namespace larder::server
