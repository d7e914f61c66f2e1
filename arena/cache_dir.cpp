#include "arena/cache_dir.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <vector>

#include "arena/support/base/error.hpp"

namespace larder::arena {
namespace {

bool is_our_group(gid_t group) {
  std::vector<gid_t> groups(std::max(getgroups(0, nullptr), 0));
  groups.resize(std::max(getgroups(static_cast<int>(groups.size()), groups.data()), 0));
  return group == getegid() || std::ranges::find(groups, group) != groups.end();
}

// Anyone can make a directory in /dev/shm, but can give it only to themselves and their own groups. So the owner and
// the group show whether a stranger made it.
bool is_trusted_owner(const struct stat& status) {
  if (status.st_uid == 0 || status.st_uid == geteuid() || is_our_group(status.st_gid)) return true;
  if (geteuid() != 0) return false;
  // Root is in no one's group, but must be able to inspect the cache of a system user, or of the person who ran sudo.
  constexpr uid_t kFirstPerson = 1000;
  constexpr uid_t kLastPerson = 60000;
  const char* sudo_user = std::getenv("SUDO_UID");
  return status.st_uid < kFirstPerson || status.st_uid > kLastPerson ||
         (sudo_user != nullptr && std::to_string(status.st_uid) == sudo_user);
}

}  // namespace

CacheDir::CacheDir(const std::string& path) : path_(path) {
  if (path_.empty()) {
    const char* from_environment = std::getenv("LARDER_DIR");
    path_ = from_environment != nullptr && *from_environment != '\0' ? from_environment : "/dev/shm/larder";
  }
  std::array<char, PATH_MAX> current{};
  if (path_.front() != '/' && getcwd(current.data(), current.size()) != nullptr) path_ = current.data() + ('/' + path_);
  // With a final slash, lstat() would follow a symlink.
  while (path_.size() > 1 && (path_.ends_with('/') || path_.ends_with("/."))) path_.pop_back();
}

void CacheDir::check_safe() const {
  struct stat status = {};
  if (lstat(path_.c_str(), &status) != 0) {
    if (errno != ENOENT) throw os_error("cannot use '" + path_ + "'");
    throw Error("there is no cache in '" + path_ + "'; start larderd, or give the --dir that it uses");
  }
  if (S_ISLNK(status.st_mode)) throw Error("'" + path_ + "' is a symlink; give the real directory as --dir");
  if (!S_ISDIR(status.st_mode)) throw Error("'" + path_ + "' is not a directory; choose another --dir");
  if ((status.st_mode & S_IWOTH) != 0) {
    throw Error("'" + path_ + "' is writable by others, who could replace the cache; use a directory inside it, " +
                "or chmod it to 750");
  }
  if (!is_trusted_owner(status)) {
    throw Error("no permission to use '" + path_ + "': it belongs to user " + std::to_string(status.st_uid) +
                " and group " + std::to_string(status.st_gid) + "; join that group, or choose another --dir");
  }
}

}  // namespace larder::arena
