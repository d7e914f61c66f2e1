#include "arena/support/base/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "arena/support/base/error.hpp"
#include "arena/support/base/random.hpp"

namespace larder {
namespace {

constexpr mode_t kFileMode = 0640;

std::string parent_of(const std::string& path) { return std::filesystem::path(path).replace_filename("."); }

}  // namespace

AtomicFile::AtomicFile(std::string path)
    : path_(std::move(path)), temporary_path_(path_ + ".draft" + std::to_string(random_seed() % 1'000'000)) {
  struct stat status = {};
  if (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw Error("cannot write '" + path_ + "': it is not a regular file; choose another path");
  }
  // A file without a name leaves nothing behind after a crash, but not every file system supports O_TMPFILE.
  fd_.reset(open(parent_of(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kFileMode));
  is_unnamed_ = fd_ && access("/proc/self/fd", X_OK) == 0;
  if (!is_unnamed_) fd_.reset(open(temporary_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kFileMode));
  if (!fd_) throw os_error("cannot write '" + path_ + "'");
}

AtomicFile::~AtomicFile() {
  if (fd_ && !is_unnamed_) unlink(temporary_path_.c_str());
}

void AtomicFile::append(Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw os_error("cannot write '" + path_ + "', which is left as it was");
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void AtomicFile::commit() {
  const std::string failure = "cannot write '" + path_ + "', which is left as it was";
  if (fsync(fd_.get()) != 0) throw os_error(failure);
  if (is_unnamed_) {
    const std::string self = "/proc/self/fd/" + std::to_string(fd_.get());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_path_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      throw os_error(failure);
    is_unnamed_ = false;
  }
  if (rename(temporary_path_.c_str(), path_.c_str()) != 0) throw os_error(failure);
  fd_.reset();
  const Fd parent(open(parent_of(path_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (parent && fsync(parent.get()) != 0 && errno != EINVAL) throw os_error("cannot make '" + path_ + "' durable");
}

}  // namespace larder
