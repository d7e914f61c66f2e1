#include "server/host/memory_limit.hpp"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include <fstream>
#include <optional>

#include "arena/page_size.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/daemon/cgroups.hpp"
#include "arena/support/daemon/huge_page_pool.hpp"
#include "arena/support/daemon/units.hpp"

namespace larder::server {
namespace {

using program::format_size;

// The number after `label`, or with no label the first. Empty if there is none, as for "max".
std::optional<std::uint64_t> read_number(const std::string& path, const std::string& label = {}) {
  std::ifstream file(path);
  for (std::string word; !label.empty() && file >> word && word != label;) {
  }
  std::uint64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

// The least that any of our cgroups leaves, counting its page cache as free.
std::uint64_t cgroup_memory_left() {
  std::uint64_t left = UINT64_MAX;
  for (const program::Cgroup& group : program::cgroups_of("/proc/self/cgroup", "memory")) {
    const auto limit = read_number(group.folder + (group.unified ? "/memory.max" : "/memory.limit_in_bytes"));
    if (!limit) continue;
    const auto stat = [&](const char* label) { return read_number(group.folder + "/memory.stat", label).value_or(0); };
    const std::uint64_t used = group.unified ? stat("anon") + stat("shmem") : stat("total_rss") + stat("total_shmem");
    left = std::min(left, *limit - std::min(*limit, used));
  }
  return left;
}

}  // namespace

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
  if (const std::uint64_t left = cgroup_memory_left(); left < bytes + kServerBytes) {
    throw Error(wanted + ": the cgroup's memory limit leaves " + format_size(left) +
                "; choose a smaller --size, or raise the limit");
  }
  if (const auto available = read_number("/proc/meminfo", "MemAvailable:"); available && *available * kKiB < bytes) {
    throw Error(wanted + ": the host has " + format_size(*available * kKiB) +
                " of memory available; choose a smaller --size");
  }
}

}  // namespace larder::server
