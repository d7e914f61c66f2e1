// Declares the checks of `larder doctor` that read the host's settings. They change nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace larder::cli {

struct Diagnosis {
  enum class Severity { ok, warning, problem };

  Severity severity = Severity::ok;
  std::string finding;
  std::string remedy;  // The remedy is empty if the severity is ok.
};

enum class Filesystem { tmpfs, hugetlbfs, other };

// Describes a cache that exists or is planned, and the host that it is on.
struct CacheSetup {
  std::string root;       // Tests set this prefix for /proc, /sys and /etc.
  std::string directory;  // The path has no symlinks in it.
  Filesystem filesystem = Filesystem::tmpfs;
  std::uint64_t total_bytes = 0;  // This is the filesystem's size, or 0 if it has no limit.
  std::uint64_t free_bytes = 0;
  std::uint64_t huge_page_size = 0;  // The checks require this to be above 0.
  std::uint32_t owner_id = 0;
  std::string owner_name;
  std::string process = "self";  // This names a folder in /proc: larderd's pid, if it runs.

  std::uint64_t wanted_bytes = 0;
  std::uint64_t arena_bytes = 0;  // It is 0 if there is no arena yet.
  std::optional<std::uint64_t> hugepage_bytes;
};

[[nodiscard]] Diagnosis check_space(const CacheSetup& setup);
[[nodiscard]] Diagnosis check_huge_pages(const CacheSetup& setup);
[[nodiscard]] Diagnosis check_cgroup(const CacheSetup& setup);
[[nodiscard]] Diagnosis check_remove_ipc(const CacheSetup& setup);

}  // namespace larder::cli
