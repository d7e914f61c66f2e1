#pragma once

#include <string>

namespace larder::arena {

// Names the cache directory and the files in it.
class CacheDir {
 public:
  // An empty path means $LARDER_DIR, or else /dev/shm/larder. A relative path is made absolute now, so a later chdir is
  // harmless.
  explicit CacheDir(const std::string& path = {});

  [[nodiscard]] const std::string& path() const noexcept { return path_; }
  [[nodiscard]] std::string arena() const { return path_ + "/arena"; }
  [[nodiscard]] std::string socket() const { return path_ + "/control"; }
  [[nodiscard]] std::string lock() const { return path_ + "/lock"; }

  // Throws if the directory is missing, is a symlink, is writable by others or belongs to an untrusted user.
  void check_safe() const;

 private:
  std::string path_;
};

}  // namespace larder::arena
