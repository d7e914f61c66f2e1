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

}  // namespace larder::program
