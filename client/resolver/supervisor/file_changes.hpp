// Notices that files have changed, by polling. Unlike inotify, stat() follows any chain of symlinks and mounts, and
// needs no folder to exist yet.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace larder::resolver {

// Watches some files for being written, replaced, created or removed.
class FileChanges {
 public:
  // Files that never settle are reported after this many polls.
  static constexpr unsigned kMaxUnsettledPolls = 10;

  // Make this before reading the files, so that no change is missed.
  explicit FileChanges(std::vector<std::string> paths = {});

  // Returns true if the files are to be read again now. After a change it waits for a poll that sees no further one, so
  // that they are not read half written.
  [[nodiscard]] bool poll();

 private:
  using Versions = std::vector<std::array<std::uint64_t, 5>>;

  [[nodiscard]] Versions versions() const;

  std::vector<std::string> paths_;
  Versions reported_;
  Versions last_seen_;
  unsigned unsettled_polls_ = 0;
};

}  // namespace larder::resolver
