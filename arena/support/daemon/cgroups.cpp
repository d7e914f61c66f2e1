#include "arena/support/daemon/cgroups.hpp"

#include <algorithm>
#include <fstream>

namespace larder::program {

std::vector<Cgroup> cgroups_of(const std::string& membership, const std::string& controller) {
  std::vector<Cgroup> groups;
  std::ifstream file(membership);
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    const bool unified = controllers.empty();
    if (!unified && controllers != controller) continue;
    const std::string mount = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller;
    if (path == "/") path.clear();
    for (; !path.empty(); path.erase(std::min(path.size() - 1, path.rfind('/')))) {
      groups.push_back({mount + path, unified});
    }
    groups.push_back({mount, unified});
  }
  return groups;
}

std::optional<std::uint64_t> read_number(const std::string& path, const std::string& label) {
  std::ifstream file(path);
  for (std::string word; !label.empty() && file >> word && word != label;) {
  }
  std::uint64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

std::uint64_t cgroup_memory_left() {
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

}  // namespace larder::program
