#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>

#include "arena/directory.hpp"

namespace larder::server {

// Makes this process the one server of a directory, which it creates if need be. The lock is a file of its own that
// only the server's user can open, since any reader could hold a lock on the arena and so block a restart.
class CacheLock {
 public:
  // `group`, if given, is the one whose members may read and insert. Throws if the directory is unsafe or taken.
  CacheLock(const arena::Directory& directory, std::optional<gid_t> group);
  CacheLock(const CacheLock&) = delete;
  CacheLock& operator=(const CacheLock&) = delete;
  ~CacheLock();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Gives a file of the cache its mode, whatever the umask, and the directory's group. Throws.
void share_with_group(const arena::Directory& directory, const std::string& path, mode_t mode);

}  // namespace larder::server
