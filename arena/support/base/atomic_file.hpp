#pragma once

#include <string>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/fd.hpp"

namespace larder {

// Replaces a file atomically. The bytes go to a temporary file, which commit() syncs to disk and renames to `path`.
// Until then, any file at `path` stays as it is. Every step throws on failure.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void append(Bytes bytes);
  void commit();

 private:
  std::string path_;
  std::string temporary_path_;
  Fd fd_;
  bool is_unnamed_ = false;
};

}  // namespace larder
