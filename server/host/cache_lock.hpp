// What keeps an arena to one writer.
//
// DIR/lock keeps a second larderd of any version out of the directory, but that file can be removed. So a server also
// makes sure of the arena's own file, in ways that no reader can use to hold up a restart.
#pragma once

#include <sys/types.h>

#include <optional>

#include "arena/cache_dir.hpp"
#include "arena/support/base/fd.hpp"

namespace larder::server {

// Tells a file from another that later takes its name.
struct FileId {
  dev_t device;
  ino_t inode;

  // Returns nothing if there is no such file.
  [[nodiscard]] static std::optional<FileId> of(const std::string& path) noexcept;
  bool operator==(const FileId&) const = default;
};

// Holds DIR/lock, which only the server's user can open. It creates the directory if need be.
class CacheLock {
 public:
  // `group`, if given, is the one whose members may read and insert. Throws if the directory is unsafe or taken.
  CacheLock(arena::CacheDir directory, std::optional<gid_t> group);

  // Takes the lock again if its file was removed or replaced. Returns false if another process holds it now.
  [[nodiscard]] bool renew() noexcept;

 private:
  // Returns 0, or else errno.
  int try_lock() noexcept;

  arena::CacheDir directory_;
  Fd fd_;
  std::optional<FileId> locked_file_;
};

// Call it before opening the arena for writing. Throws if another process has done so, as any running larderd has.
// It asks for a read lease, which the kernel grants only if there is no writer. Some file systems, such as hugetlbfs,
// have no leases, and there it finds nothing.
void check_no_writer(const arena::CacheDir& directory);

// Takes a write lock on the arena, which lasts for as long as the file is open or mapped. Throws if another larderd has
// it. A reader's lock is ignored, and then check_no_writer() is what finds this server.
void lock_arena(const arena::CacheDir& directory, int arena_fd);

// Gives a file of the cache its mode, whatever the umask, and the directory's group. Throws.
void share_with_group(const arena::CacheDir& directory, const std::string& path, mode_t mode);

}  // namespace larder::server
