// The checks of `larder doctor` that read the host's settings. They change nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace larder::cli {

struct Diagnosis {
  enum class Severity { ok, warning, problem };

  Severity severity = Severity::ok;
  std::string finding;
  std::string remedy;  // Empty if it is ok.
};

enum class Filesystem { tmpfs, hugetlbfs, other };

// A cache that exists or is planned, and the host that it is on.
struct Site {
  std::string root;       // Put before /proc, /sys and /etc; empty outside tests.
  std::string directory;  // With no symlinks in it.
  Filesystem filesystem = Filesystem::tmpfs;
  std::uint64_t total_bytes = 0;  // Of the filesystem; 0 if it has no limit of its own.
  std::uint64_t free_bytes = 0;
  std::uint64_t huge_page_size = 0;  // Of one huge page on the filesystem. The checks need it set.
  std::uint32_t owner_id = 0;
  std::string owner_name;
  std::string process = "self";  // In /proc: the server, if it runs.

  std::uint64_t wanted_bytes = 0;
  std::uint64_t arena_bytes = 0;  // 0 if there is no arena yet.
  std::optional<std::uint64_t> hugepage_bytes;
};

[[nodiscard]] Diagnosis check_space(const Site& site);
[[nodiscard]] Diagnosis check_huge_pages(const Site& site);
[[nodiscard]] Diagnosis check_cgroup(const Site& site);
[[nodiscard]] Diagnosis check_remove_ipc(const Site& site);

}  // namespace larder::cli
