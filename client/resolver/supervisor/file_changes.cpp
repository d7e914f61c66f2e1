#include "client/resolver/supervisor/file_changes.hpp"

#include <sys/stat.h>

#include <utility>

namespace larder::resolver {

FileChanges::FileChanges(std::vector<std::string> paths)
    : paths_(std::move(paths)), reported_(versions()), last_seen_(reported_) {}

bool FileChanges::poll() {
  const Versions now = versions();
  const bool has_settled = std::exchange(last_seen_, now) == now;
  if (now != reported_ && !has_settled && ++unsettled_polls_ < kMaxUnsettledPolls) return false;
  unsettled_polls_ = 0;
  return std::exchange(reported_, now) != now;
}

// A pipe cannot be read twice, so it counts as never changing. The time of the last change of status covers a change
// of owner or mode, and a copy that keeps the time of modification.
FileChanges::Versions FileChanges::versions() const {
  Versions versions;
  for (const std::string& path : paths_) {
    struct stat status = {};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) status = {};
    versions.push_back({status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
                        static_cast<std::uint64_t>(status.st_ctim.tv_sec),
                        static_cast<std::uint64_t>(status.st_ctim.tv_nsec)});
  }
  return versions;
}

}  // namespace larder::resolver
