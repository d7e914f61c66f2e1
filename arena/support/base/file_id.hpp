#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

namespace larder {

// Tells a file from another that later takes its name.
struct FileId {
  dev_t device;
  ino_t inode;

  // Returns nothing, with errno set, if the path cannot be looked up. It does not follow a final symlink.
  [[nodiscard]] static std::optional<FileId> of(const std::string& path) noexcept {
    struct stat status = {};
    return lstat(path.c_str(), &status) == 0 ? std::optional(FileId{status.st_dev, status.st_ino}) : std::nullopt;
  }
  bool operator==(const FileId&) const = default;
};

}  // namespace larder
