// These locks and checks keep an arena to one writer.
//
// DIR/lock keeps a second larderd of any version out of the directory, but that file can be removed. So a server also
// checks and locks the arena's own file, in ways that no reader can use to hold up a restart.
#pragma once

#include <optional>

#include "arena/cache_dir.hpp"
#include "arena/support/base/fd.hpp"
#include "arena/support/base/file_id.hpp"

namespace larder::server {

// Holds DIR/lock, which only the server's user can open. It creates the directory if need be.
class CacheLock {
 public:
  // If `group` is given, its members may read and insert. Throws if the directory is unsafe, or another server holds
  // it.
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

// Throws if any process has the arena open for writing, as a running larderd has. So call it before opening the arena
// for writing. It asks for a read lease, which the kernel grants only if there is no writer. Some file systems, such as
// hugetlbfs, have no leases, and there it never throws.
void check_no_writer(const arena::CacheDir& directory);

// Takes a write lock on the arena, which lasts for as long as the file is open or mapped. Throws if another larderd has
// that lock. If a reader's lock is in the way, it goes on without one, and a second server must rely on
// check_no_writer().
void lock_arena(const arena::CacheDir& directory, int arena_fd);

// Gives a file of the cache its mode, whatever the umask, and the directory's group. Throws if it cannot set the mode.
void share_with_group(const arena::CacheDir& directory, const std::string& path, mode_t mode);

}  // namespace larder::server
