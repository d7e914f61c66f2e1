#pragma once

#include <string>

namespace larder::arena {

// The cache directory, and the names of the files in it.
class CacheDir {
 public:
  // An empty path means $LARDER_DIR, else /dev/shm/larder. A relative one is fixed now, so a later chdir is harmless.
  explicit CacheDir(const std::string& path = {});

  [[nodiscard]] const std::string& path() const noexcept { return path_; }
  [[nodiscard]] std::string arena() const { return path_ + "/arena"; }
  [[nodiscard]] std::string socket() const { return path_ + "/control"; }
  [[nodiscard]] std::string lock() const { return path_ + "/lock"; }

  // Throws if it is missing, is a symlink, or lets anyone but its owner replace the arena.
  void check_safe() const;

 private:
  std::string path_;
};

}  // namespace larder::arena
