// Finds the control groups (cgroups) of a process, and reads their limits.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace larder::program {

struct Cgroup {
  std::string folder;
  bool unified = false;  // This is true for cgroup version 2, whose files have other names.
};

// Returns a process's cgroup for one controller and all its ancestors, innermost first. `membership` is the path of the
// process's /proc/PID/cgroup.
[[nodiscard]] std::vector<Cgroup> cgroups_of(const std::string& membership, const std::string& controller);

// Returns the number that follows the word `label` in a file of /proc or /sys, or with no label the file's first word.
// The result is empty if that is not a number, as when a limit is "max".
[[nodiscard]] std::optional<std::uint64_t> read_number(const std::string& path, const std::string& label = {});

// Returns how many more bytes this process may use before it reaches the memory limit of one of its cgroups. The page
// cache counts as free. With no limit, the result is UINT64_MAX or near it.
[[nodiscard]] std::uint64_t cgroup_memory_left();

}  // namespace larder::program
