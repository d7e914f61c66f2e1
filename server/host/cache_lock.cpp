#include "server/host/cache_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "arena/support/base/error.hpp"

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

void take_directory(const arena::CacheDir& directory, std::optional<gid_t> group) {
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

struct flock whole_file(short type) noexcept {
  struct flock range = {};
  range.l_type = type;
  return range;
}

std::string holder_of(int fd) {
  struct flock probe = whole_file(F_WRLCK);
  const bool known = fcntl(fd, F_GETLK, &probe) == 0 && probe.l_type != F_UNLCK && probe.l_pid > 0;
  return known ? " (process " + std::to_string(probe.l_pid) + ")" : "";
}

// Polls `condition` for up to a second. A server that was just killed keeps its locks and files until the kernel has
// removed its mappings.
template <typename Condition>
bool holds_within_a_second(const Condition& condition) {
  constexpr int kAttempts = 100;
  for (int attempt = 1; !condition(); ++attempt) {
    if (attempt == kAttempts) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

Error arena_in_use(const arena::CacheDir& directory) {
  return Error{"'" + directory.arena() + "' has a writer, so another larderd is already running without its lock " +
               "file; stop it, or choose another --dir"};
}

}  // namespace

CacheLock::CacheLock(arena::CacheDir directory, std::optional<gid_t> group) : directory_(std::move(directory)) {
  take_directory(directory_, group);
  int code = 0;
  if (!holds_within_a_second([&] { return (code = try_lock()) != EAGAIN; })) {
    throw Error("another larderd" + holder_of(fd_.get()) + " is already running in '" + directory_.path() +
                "'; stop it, or choose another --dir");
  }
  if (code != 0) throw os_error("cannot lock '" + directory_.lock() + "'", code);
}

bool CacheLock::renew() noexcept {
  return (locked_file_ && FileId::of(directory_.lock()) == locked_file_) || try_lock() != EAGAIN;
}

int CacheLock::try_lock() noexcept {
  locked_file_.reset();
  fd_.reset();
  fd_.reset(open(directory_.lock().c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  const struct flock range = whole_file(F_WRLCK);
  struct stat status = {};
  if (!fd_ || fcntl(fd_.get(), F_SETLK, &range) != 0 || fstat(fd_.get(), &status) != 0) return errno;
  locked_file_ = FileId{status.st_dev, status.st_ino};
  return 0;
}

void check_no_writer(const arena::CacheDir& directory) {
  const Fd file(open(directory.arena().c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  if (!file) return;
  // Whoever opens the file during the lease would otherwise end this process with SIGIO. SIGURG is ignored by default.
  fcntl(file.get(), F_SETSIG, SIGURG);
  const auto has_no_writer = [&] { return fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0 || errno != EAGAIN; };
  if (!holds_within_a_second(has_no_writer)) throw arena_in_use(directory);
}

void lock_arena(const arena::CacheDir& directory, int arena_fd) {
  const auto has_no_other_writer = [&] {
    struct flock range = whole_file(F_WRLCK);
    if (fcntl(arena_fd, F_OFD_SETLK, &range) == 0) return true;
    // Only a write lock conflicts with a read lock, and only a process that may write the arena can hold one.
    range = whole_file(F_RDLCK);
    return fcntl(arena_fd, F_OFD_GETLK, &range) != 0 || range.l_type == F_UNLCK;
  };
  if (!holds_within_a_second(has_no_other_writer)) throw arena_in_use(directory);
}

void share_with_group(const arena::CacheDir& directory, const std::string& path, mode_t mode) {
  struct stat parent = {};
  if (stat(directory.path().c_str(), &parent) != 0 || chmod(path.c_str(), mode) != 0) {
    throw os_error("cannot set the mode of '" + path + "'");
  }
  // This fails if we are not in the directory's group. The file then keeps our group, which lets in no one else.
  [[maybe_unused]] const int changed = chown(path.c_str(), static_cast<uid_t>(-1), parent.st_gid);
}

}  // namespace larder::server
