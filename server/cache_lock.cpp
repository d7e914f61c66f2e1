#include "server/cache_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <boost/interprocess/sync/file_lock.hpp>
#include <thread>

#include "arena/error.hpp"
#include "arena/fd.hpp"

namespace larder::server {
namespace {

constexpr mode_t kDirectoryMode = 0750;

void make_directory(const std::string& path) {
  for (std::size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), 0755);
  }
  if (mkdir(path.c_str(), kDirectoryMode) == 0) {
    chmod(path.c_str(), kDirectoryMode);
  } else if (errno != EEXIST) {
    throw Error("cannot create '" + path + "': " + errno_text() + "; choose another --dir");
  }
}

void take_directory(const arena::Directory& directory, std::optional<gid_t> group) {
  const std::string& path = directory.path();
  make_directory(path);
  directory.check_safe();
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0) throw os_error("cannot use '" + path + "'");
  if (status.st_uid != geteuid()) {
    throw Error("'" + path + "' belongs to user " + std::to_string(status.st_uid) +
                "; run larderd as that user, or choose another --dir");
  }
  if (group && chown(path.c_str(), static_cast<uid_t>(-1), *group) != 0) {
    throw Error("cannot give '" + path + "' to the --group: " + errno_text() +
                "; larderd's user must be in that group");
  }
  // The group may insert, but not put another file in the arena's place.
  const mode_t mode = ((status.st_mode & 07777) | (group ? kDirectoryMode : 0)) & ~mode_t{S_IWGRP};
  if (chmod(path.c_str(), mode) != 0) throw os_error("cannot set the mode of '" + path + "'");
}

std::string holder_of(int fd) {
  struct flock probe = {};
  probe.l_type = F_WRLCK;
  const bool known = fcntl(fd, F_GETLK, &probe) == 0 && probe.l_type != F_UNLCK && probe.l_pid > 0;
  return known ? " (process " + std::to_string(probe.l_pid) + ")" : "";
}

}  // namespace

struct CacheLock::State {
  Fd fd;  // Closing any descriptor of the file would drop the lock.
  boost::interprocess::file_lock lock;
};

CacheLock::CacheLock(const arena::Directory& directory, std::optional<gid_t> group)
    : state_(std::make_unique<State>()) {
  take_directory(directory, group);
  state_->fd.reset(open(directory.lock().c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!state_->fd) throw os_error("cannot open '" + directory.lock() + "'");
  state_->lock = boost::interprocess::file_lock(directory.lock().c_str());

  // A server that was just killed holds the lock until the kernel has taken down its mappings.
  constexpr int kAttempts = 100;
  for (int attempt = 1; !state_->lock.try_lock(); ++attempt) {
    if (attempt == kAttempts) {
      throw Error("another larderd" + holder_of(state_->fd.get()) + " is already running in '" + directory.path() +
                  "'; stop it, or choose another --dir");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

CacheLock::~CacheLock() = default;

void share_with_group(const arena::Directory& directory, const std::string& path, mode_t mode) {
  struct stat parent = {};
  if (stat(directory.path().c_str(), &parent) != 0 || chmod(path.c_str(), mode) != 0) {
    throw os_error("cannot set the mode of '" + path + "'");
  }
  // It fails if the directory has a group that we are not in. Then the file keeps ours, which grants no more.
  [[maybe_unused]] const int changed = chown(path.c_str(), static_cast<uid_t>(-1), parent.st_gid);
}

}  // namespace larder::server
