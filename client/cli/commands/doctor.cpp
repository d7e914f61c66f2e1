#include <grp.h>
#include <linux/magic.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <filesystem>

#include "arena/mapping.hpp"
#include "arena/page_size.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/base/unix_socket.hpp"
#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/units.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/inspect/client_checks.hpp"
#include "client/cli/inspect/resolver_checks.hpp"
#include "client/cli/inspect/xdp_checks.hpp"

namespace larder::cli {
namespace {

using Severity = Diagnosis::Severity;

constexpr std::uint64_t kDefaultArenaBytes = 256 * kMiB;

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status = {};
  return lstat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::string user_name(uid_t id) {
  const passwd* user = getpwuid(id);
  return user != nullptr ? user->pw_name : std::to_string(id);
}

std::string group_name(gid_t id) {
  const group* found = getgrgid(id);
  return found != nullptr ? found->gr_name : std::to_string(id);
}

// Returns `path` if it exists, or else its closest ancestor that does, with symlinks resolved.
std::string nearest_folder(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path resolved = std::filesystem::canonical(path, error);
  if (!error) return resolved;
  return path.has_parent_path() && path.has_relative_path() ? nearest_folder(path.parent_path()) : "/";
}

CacheSetup describe_setup(const arena::CacheDir& directory) {
  CacheSetup setup{.directory = nearest_folder(directory.path())};
  struct statfs filesystem = {};
  if (statfs(setup.directory.c_str(), &filesystem) != 0) throw os_error("cannot look at " + setup.directory);
  const auto magic = static_cast<std::uint32_t>(filesystem.f_type);
  setup.filesystem = magic == TMPFS_MAGIC       ? Filesystem::tmpfs
                     : magic == HUGETLBFS_MAGIC ? Filesystem::hugetlbfs
                                                : Filesystem::other;
  setup.total_bytes = filesystem.f_blocks * filesystem.f_bsize;
  setup.free_bytes = filesystem.f_bavail * filesystem.f_bsize;
  setup.huge_page_size = arena::huge_page_size(filesystem);
  const auto folder = status_of(directory.path());
  setup.owner_id = folder ? folder->st_uid : geteuid();
  setup.owner_name = user_name(setup.owner_id);
  if (const auto file = status_of(directory.arena())) setup.arena_bytes = file->st_size;
  return setup;
}

Diagnosis check_permissions(const arena::CacheDir& directory, const CacheSetup& setup) {
  const std::string me = user_name(geteuid());
  const auto folder = status_of(directory.path());
  if (!folder) {
    if (access(setup.directory.c_str(), W_OK | X_OK) == 0)
      return {Severity::ok, fmt::format("{} may create {}", me, directory.path())};
    return {Severity::problem, fmt::format("{} may not create {}", me, directory.path()),
            fmt::format("install -d -m 750 -o {} {}", me, directory.path())};
  }
  try {
    directory.check_safe();
  } catch (const Error& error) {
    const bool is_folder = S_ISDIR(folder->st_mode);
    return {Severity::problem, error.what(),
            is_folder ? "chmod 750 " + directory.path() : "give --dir a real directory"};
  }
  const auto file = status_of(directory.arena());
  const std::string group = group_name(file.value_or(*folder).st_gid);
  if (access(directory.path().c_str(), X_OK) != 0 || (file && access(directory.arena().c_str(), R_OK) != 0)) {
    return {Severity::problem,
            fmt::format("{} may not read the cache, which is for {} and the group {}", me, setup.owner_name, group),
            group == "root" ? "run as root, or start larderd in a group of its own and join that"
                            : fmt::format("usermod -a -G {} {}, then log in again", group, me)};
  }
  if (file && (file->st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return {Severity::problem, "users other than its owner may write to the arena", "chmod 640 " + directory.arena()};
  }
  if (file && (file->st_mode & S_IROTH) != 0 && (folder->st_mode & S_IXOTH) != 0) {
    return {Severity::warning, "every user may read which names were looked up", "chmod 640 " + directory.arena()};
  }
  return {Severity::ok, fmt::format("{} is for {} and the group {}", directory.path(), setup.owner_name, group)};
}

// Also records in `setup` how much of the arena is on huge pages.
Diagnosis check_arena(const arena::CacheDir& directory, CacheSetup& setup) {
  if (!status_of(directory.arena()) && errno == ENOENT)
    return {Severity::warning, "there is none yet", "start larderd"};
  try {
    setup.hugepage_bytes = arena::MappedArena::open(directory).mapping.hugepage_bytes();
    return {Severity::ok, fmt::format("{}, {}", directory.arena(), program::format_size(setup.arena_bytes))};
  } catch (const Error& error) {
    return {Severity::problem, "it cannot be read", error.what()};
  }
}

// Also records larderd's process id in `setup`.
Diagnosis check_server(const arena::CacheDir& directory, CacheSetup& setup) {
  const Fd socket = arena::connect_control(directory);
  if (!socket && errno == EACCES) {
    return {Severity::problem, "this user may not reach larderd, so it cannot store answers",
            "run as larderd's user, or join its group"};
  }
  // With no arena, larderd has not run yet, and the host is being checked beforehand.
  if (!socket && setup.arena_bytes == 0) return {Severity::warning, "larderd has not been started", "start larderd"};
  if (!socket) return {Severity::problem, "larderd is not running, so nothing new is stored", "start larderd"};
  // The pid is 0 if larderd runs in another container.
  if (const pid_t pid = peer_of(socket).pid; pid != 0) setup.process = std::to_string(pid);
  try {
    const std::size_t clients = cache::Admin(directory).clients().size();
    return {Severity::ok, fmt::format("larderd is running, with {} client{}", clients, clients == 1 ? "" : "s")};
  } catch (const Error& error) {
    return {Severity::problem, "larderd does not answer", error.what()};
  }
}

void print_diagnosis(const Context& context, std::string_view check, const Diagnosis& diagnosis) {
  constexpr std::array<std::string_view, 3> kNames = {"ok", "warning", "problem"};
  constexpr std::array<Style, 3> kStyles = {Style::green, Style::yellow, Style::red};
  const auto severity = static_cast<std::size_t>(diagnosis.severity);
  Output& out = context.out;
  if (context.json) {
    JsonObject object;
    object.add("check", check).add("verdict", kNames[severity]).add("finding", diagnosis.finding);
    if (!diagnosis.remedy.empty()) object.add("remedy", diagnosis.remedy);
    return out.line(object);
  }
  out.line("{} {:<12} {}", out.paint(kStyles[severity], fmt::format("{:<8}", kNames[severity])), check,
           program::printable(diagnosis.finding));
  if (!diagnosis.remedy.empty()) out.line("{:<21} remedy: {}", "", program::printable(diagnosis.remedy));
}

}  // namespace

Exit run_doctor(const Context& context, const std::optional<std::string>& size,
                const std::optional<std::string>& xdp_interface) {
  CacheSetup setup = describe_setup(context.directory);
  setup.wanted_bytes = setup.arena_bytes != 0 ? setup.arena_bytes : kDefaultArenaBytes;
  if (size) setup.wanted_bytes = arena::Geometry::for_size(program::parse_size(*size)).arena_bytes;

  Exit exit = Exit::yes;
  const auto report = [&](std::string_view check, const Diagnosis& diagnosis) {
    print_diagnosis(context, check, diagnosis);
    if (diagnosis.severity == Severity::problem) exit = Exit::no;
  };
  report("permissions", check_permissions(context.directory, setup));
  const Diagnosis arena = check_arena(context.directory, setup);
  report("arena", arena);
  const Diagnosis server = check_server(context.directory, setup);
  report("server", server);
  bool is_unused = false;
  if (arena.severity == Severity::ok && server.severity == Severity::ok) {
    cache::Admin admin(context.directory);
    is_unused = admin.clients().empty();
    report("tags", check_tags(admin));
    report("stale",
           check_stale_answers(admin, arena::MappedArena::open(context.directory).arena.header().stale_window));
  }
  const std::vector<report::Resolver> resolvers = report::ask_resolvers(context.directory);
  if (resolvers.empty() && is_unused) {
    report("resolver",
           {Severity::warning, "no resolver uses this cache", "start yours, or see in its log why it ended"});
  } else if (resolvers.empty()) {
    report("resolver", {Severity::ok, "no larder-resolver reports on this cache"});
  }
  for (const report::Resolver& resolver : resolvers) {
    for (const auto& [check, diagnosis] : check_resolver(resolver)) report(check, diagnosis);
  }
  report("space", check_space(setup));
  report("hugepages", check_huge_pages(setup));
  report("cgroup", check_cgroup(setup));
  report("RemoveIPC", check_remove_ipc(setup));
  if (xdp_interface) {
    for (const auto& [check, diagnosis] : check_xdp(*xdp_interface)) report(check, diagnosis);
  }
  return exit;
}

}  // namespace larder::cli
