#include "client/cli/inspect/host_checks.hpp"

#include <fmt/core.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <vector>

#include "arena/support/base/bytes.hpp"
#include "arena/support/daemon/cgroups.hpp"
#include "arena/support/daemon/huge_page_pool.hpp"
#include "arena/support/daemon/units.hpp"
#include "client/cli/text/words.hpp"

namespace larder::cli {
namespace {

using enum Diagnosis::Severity;
using program::format_size;

// Returns the file's lines, trimmed, or none if it cannot be read.
std::vector<std::string> lines_of(const std::string& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.emplace_back(trim(line));
  return lines;
}

std::string first_line_of(const std::string& path) {
  const std::vector<std::string> lines = lines_of(path);
  return lines.empty() ? "" : lines[0];
}

bool path_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_below(std::string_view path, std::string_view folder) noexcept {
  return folder == "/" || path == folder || (path.starts_with(folder) && path[folder.size()] == '/');
}

struct Mount {
  std::string point;
  std::string options;
};

Mount mount_of(const CacheSetup& setup) {
  Mount best;
  for (const std::string& line : lines_of(setup.root + "/proc/self/mounts")) {
    std::array<std::string_view, 4> fields;
    std::string_view rest = line;
    for (std::string_view& field : fields) {
      field = rest.substr(0, rest.find(' '));
      rest.remove_prefix(std::min(rest.size(), field.size() + 1));
    }
    if (!fields[1].empty() && is_below(setup.directory, fields[1]) && fields[1].size() >= best.point.size()) {
      best = {std::string(fields[1]), std::string(fields[3])};
    }
  }
  return best;
}

// Returns the bytes that must be free to make the wanted arena. An arena of another size stays until the new one is
// filled.
std::uint64_t bytes_needed(const CacheSetup& setup) noexcept {
  return setup.wanted_bytes == setup.arena_bytes ? 0 : setup.wanted_bytes;
}

// Returns a size in whole mebibytes, in the form that mount, Docker and systemd all take.
std::string setting_text(std::uint64_t bytes) { return fmt::format("{}M", (bytes + kMiB - 1) / kMiB); }

// Returns the diagnosis for an arena of `bytes`, which is not a whole number of huge pages.
Diagnosis size_mismatch(Diagnosis::Severity severity, const CacheSetup& setup, std::uint64_t bytes) {
  return {severity,
          fmt::format("a huge page has {} here, and {} is not a multiple of that", format_size(setup.huge_page_size),
                      format_size(bytes)),
          fmt::format("use --size {}, or a --dir on hugetlbfs mounted with pagesize=2M",
                      setting_text(round_up(bytes, setup.huge_page_size)))};
}

Diagnosis check_huge_page_pool(const CacheSetup& setup) {
  if (setup.wanted_bytes % setup.huge_page_size != 0) return size_mismatch(problem, setup, setup.wanted_bytes);
  const program::HugePagePool pool(setup.huge_page_size, setup.root);
  const std::uint64_t free = pool.free_pages().value_or(0);
  const std::uint64_t needed = bytes_needed(setup) / setup.huge_page_size;
  if (free >= needed) return {ok, fmt::format("hugetlbfs, with {} huge pages free", free)};
  const std::uint64_t total = pool.total_pages() + needed - free;
  return {problem, fmt::format("the arena needs {} huge pages and the host has {} free", needed, free),
          pool.is_default() ? fmt::format("sysctl vm.nr_hugepages={}", total)
                            : fmt::format("echo {} > {}", total, pool.size_file())};
}

// Returns the prefix of the hugetlb controller's files, such as "hugetlb.64KB", "hugetlb.2MB" or "hugetlb.1GB".
std::string hugetlb_file_prefix(std::uint64_t page_size) {
  if (page_size >= kGiB) return fmt::format("hugetlb.{}GB", page_size / kGiB);
  if (page_size >= kMiB) return fmt::format("hugetlb.{}MB", page_size / kMiB);
  return fmt::format("hugetlb.{}KB", page_size / kKiB);
}

Diagnosis check_transparent_huge_pages(const CacheSetup& setup) {
  const std::string setting = "/sys/kernel/mm/transparent_hugepage/shmem_enabled";
  const std::string policy = first_line_of(setup.root + setting);
  if (setup.filesystem != Filesystem::tmpfs) return {warning, "this filesystem has none", "use a --dir in /dev/shm"};
  if (policy.empty()) return {warning, "this kernel has no transparent huge pages", "use a --dir on hugetlbfs"};
  if (policy.find("[deny]") != std::string::npos)
    return {warning, "they are denied to tmpfs", "echo advise > " + setting};

  const Mount mount = mount_of(setup);
  if (mount.options.find("huge=") != std::string::npos && mount.options.find("huge=never") == std::string::npos) {
    return {ok, mount.point + " is mounted with huge pages"};
  }
  const std::string release = first_line_of(setup.root + "/proc/sys/kernel/osrelease");
  if (strverscmp(release.c_str(), "6.1") >= 0) return {ok, fmt::format("Linux {} gives them with no set-up", release)};
  return {warning, fmt::format("Linux {} is older than 6.1, and needs them turned on", release),
          "mount -o remount,huge=within_size " + mount.point};
}

struct CgroupLimit {
  std::uint64_t bytes = UINT64_MAX;
  std::string file;
};

// Returns the lowest limit of the process's cgroup and its ancestors, in either version of the hierarchy.
CgroupLimit least_limit(const CacheSetup& setup, const std::string& controller, const std::string& v2_file,
                        const std::string& v1_file) {
  CgroupLimit least;
  const std::string membership = setup.root + "/proc/" + setup.process + "/cgroup";
  for (const program::Cgroup& group : program::cgroups_of(membership, controller)) {
    const std::string file = group.folder + '/' + (group.unified ? v2_file : v1_file);
    const auto bytes = as_number(first_line_of(setup.root + file));
    if (bytes && *bytes <= least.bytes) least = {*bytes, file};
  }
  return least;
}

// Returns logind's files in the order that systemd reads them: the main file, then the drop-ins by name. A file in /etc
// hides one in /run, which hides one in /usr.
std::vector<std::string> logind_files(const std::string& root) {
  std::string main_file;
  std::map<std::string, std::string> drop_ins;
  for (const char* folder : {"/usr/lib", "/usr/local/lib", "/run", "/etc"}) {
    const std::string file = root + folder + "/systemd/logind.conf";
    if (path_exists(file)) main_file = file;
    glob_t found{};
    if (glob((file + ".d/*.conf").c_str(), 0, nullptr, &found) == 0) {
      for (const std::string path : std::span(found.gl_pathv, found.gl_pathc))
        drop_ins[std::filesystem::path(path).filename()] = path;
    }
    globfree(&found);
  }
  std::vector<std::string> files = {main_file};
  for (const auto& [name, path] : drop_ins) files.push_back(path);
  return files;
}

bool logind_removes_ipc(const std::string& root) {
  bool removes = true;
  for (const std::string& file : logind_files(root)) {
    for (const std::string_view line : lines_of(file)) {
      const std::size_t equals = line.find('=');
      if (equals == std::string_view::npos || trim(line.substr(0, equals)) != "RemoveIPC") continue;
      const std::string value = lower_case(trim(line.substr(equals + 1)));
      removes = value != "no" && value != "n" && value != "false" && value != "f" && value != "off" && value != "0";
    }
  }
  return removes;
}

}  // namespace

Diagnosis check_space(const CacheSetup& setup) {
  const std::string mount = mount_of(setup).point;
  const std::uint64_t needed = bytes_needed(setup);
  const std::string state =
      fmt::format("{} has {} free of {}", mount, format_size(setup.free_bytes), format_size(setup.total_bytes));
  if (setup.total_bytes != 0 && setup.free_bytes < needed) {
    const std::string size = setting_text(setup.total_bytes - setup.free_bytes + needed + setup.huge_page_size);
    return {
        problem, fmt::format("{}, and the arena needs {}", state, format_size(needed)),
        setup.filesystem == Filesystem::tmpfs
            ? fmt::format("mount -o remount,size={0} {1}; in Docker, --shm-size={0}; or a smaller --size", size, mount)
            : "make room there, or choose a smaller --size"};
  }
  if (setup.filesystem == Filesystem::other) {
    return {warning, mount + " is neither tmpfs nor hugetlbfs, so the kernel will keep writing the arena to disk",
            "use a --dir in /dev/shm"};
  }
  return {ok, setup.total_bytes == 0 ? mount + " has no size limit" : state};
}

Diagnosis check_huge_pages(const CacheSetup& setup) {
  if (setup.filesystem == Filesystem::hugetlbfs) return check_huge_page_pool(setup);
  Diagnosis host = check_transparent_huge_pages(setup);
  // With a shortfall of a whole huge page or more, the size is not the main cause.
  const bool lacks_whole_page =
      setup.hugepage_bytes && *setup.hugepage_bytes + setup.huge_page_size <= setup.arena_bytes;
  if (host.severity == ok && !lacks_whole_page && setup.wanted_bytes % setup.huge_page_size != 0) {
    return size_mismatch(warning, setup, setup.wanted_bytes);
  }
  if (!setup.hugepage_bytes) return host;
  const std::string state = fmt::format("{} of the arena's {} are on huge pages", format_size(*setup.hugepage_bytes),
                                        format_size(setup.arena_bytes));
  if (*setup.hugepage_bytes >= setup.arena_bytes) return {ok, state};
  if (host.severity != ok) return {warning, state + ": " + host.finding, host.remedy};
  if (!lacks_whole_page) return size_mismatch(warning, setup, setup.arena_bytes);
  return {warning, state,
          "restart larderd without '--hugepages off'; if memory is fragmented, first run 'sysctl vm.compact_memory=1'"};
}

Diagnosis check_cgroup(const CacheSetup& setup) {
  const bool is_hugetlb = setup.filesystem == Filesystem::hugetlbfs;
  const std::string prefix = hugetlb_file_prefix(setup.huge_page_size);
  const CgroupLimit limit = is_hugetlb ? least_limit(setup, "hugetlb", prefix + ".max", prefix + ".limit_in_bytes")
                                       : least_limit(setup, "memory", "memory.max", "memory.limit_in_bytes");
  const std::string whose = setup.process == "self" ? "this shell's" : "larderd's";
  // Version 1 of cgroups writes "no limit" as a huge number.
  if (limit.bytes > std::uint64_t{1} << 60) return {ok, fmt::format("{} cgroup has no limit", whose)};

  constexpr std::uint64_t kProgramBytes = 16 * kMiB;
  const std::uint64_t needed = setup.arena_bytes + bytes_needed(setup) + (is_hugetlb ? 0 : kProgramBytes);
  const std::string state = fmt::format("{} cgroup allows {} ({})", whose, format_size(limit.bytes), limit.file);
  if (limit.bytes >= needed) return {ok, state};
  return {problem, fmt::format("{}, and the cache needs {}", state, format_size(needed)),
          is_hugetlb
              ? fmt::format("raise that limit to {}, or choose a smaller --size", setting_text(needed))
              : fmt::format("raise it (systemd: MemoryMax={0}; Docker: --memory={0}), or choose a smaller --size",
                            setting_text(needed))};
}

Diagnosis check_remove_ipc(const CacheSetup& setup) {
  constexpr std::uint32_t kLastSystemUser = 999;
  if (!is_below(setup.directory, "/dev/shm")) return {ok, "it applies only to /dev/shm"};
  if (!path_exists(setup.root + "/run/systemd/system")) return {ok, "systemd does not run here"};
  if (setup.owner_id <= kLastSystemUser)
    return {ok, fmt::format("it spares system users, such as {}", setup.owner_name)};
  if (!logind_removes_ipc(setup.root)) return {ok, "it is off"};
  if (path_exists(setup.root + "/var/lib/systemd/linger/" + setup.owner_name))
    return {ok, setup.owner_name + " lingers"};
  return {problem, fmt::format("systemd-logind will delete the cache when {} logs out", setup.owner_name),
          fmt::format("loginctl enable-linger {}; or run larderd as a system user; or set RemoveIPC=no in "
                      "/etc/systemd/logind.conf",
                      setup.owner_name)};
}

}  // namespace larder::cli
