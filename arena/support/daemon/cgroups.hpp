#pragma once

#include <string>
#include <vector>

namespace larder::program {

struct Cgroup {
  std::string folder;
  bool unified = false;  // Version 2, whose files have other names.
};

// A process's cgroup for one controller and all those above it, innermost first. `membership` is its /proc/PID/cgroup.
[[nodiscard]] std::vector<Cgroup> cgroups_of(const std::string& membership, const std::string& controller);

}  // namespace larder::program
