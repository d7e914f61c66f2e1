#include "server/host/memory_limit.hpp"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "arena/page_size.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/daemon/huge_page_pool.hpp"
#include "arena/support/daemon/memory_guard.hpp"
#include "arena/support/daemon/units.hpp"

namespace larder::server {

using program::format_size;

std::string hugetlbfs_obstacle(std::size_t bytes, std::size_t page_size, const std::string& root) {
  if (bytes % page_size != 0) {
    return fmt::format("its pages have {}; choose a --size that is a multiple of that, or mount it with pagesize=2M",
                       format_size(page_size));
  }
  const program::HugePagePool pool(page_size, root);
  const std::uint64_t needed = bytes / page_size;
  const std::uint64_t free = pool.free_pages().value_or(needed);
  if (free >= needed || pool.may_overcommit()) return {};
  return fmt::format("it needs {} huge pages and the host has {} free; raise {}, or choose a smaller --size", needed,
                     free, pool.is_default() ? "vm.nr_hugepages" : pool.size_file());
}

void check_room_for_arena(const std::string& directory, std::size_t bytes) {
  const std::string wanted = fmt::format("cannot make an arena of {} in '{}'", format_size(bytes), directory);
  struct statfs filesystem = {};
  if (statfs(directory.c_str(), &filesystem) != 0) throw os_error(wanted);

  if (filesystem.f_type == HUGETLBFS_MAGIC) {
    const std::string obstacle = hugetlbfs_obstacle(bytes, arena::huge_page_size(filesystem));
    if (!obstacle.empty()) throw Error(wanted + ": " + obstacle);
  }
  if (const std::uint64_t free = filesystem.f_bavail * filesystem.f_bsize; filesystem.f_blocks != 0 && free < bytes) {
    throw Error(wanted + ": its file system has " + format_size(free) +
                " free; choose a smaller --size, or enlarge it " +
                "(mount -o remount,size=..., or Docker's --shm-size)");
  }
  if (filesystem.f_type != TMPFS_MAGIC) return;

  constexpr std::size_t kServerBytes = 4 * kMiB;
  if (const std::uint64_t left = program::cgroup_memory_left(); left < bytes + kServerBytes) {
    throw Error(wanted + ": the cgroup's memory limit leaves " + format_size(left) +
                "; choose a smaller --size, or raise the limit");
  }
  const auto available = program::read_number("/proc/meminfo", "MemAvailable:");
  if (available && *available * kKiB < bytes) {
    throw Error(wanted + ": the host has " + format_size(*available * kKiB) +
                " of memory available; choose a smaller --size");
  }
}

}  // namespace larder::server
