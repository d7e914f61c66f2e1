#pragma once

#include <string>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/fd.hpp"

namespace larder {

// A file that takes its name only when it is whole and on disk. Until commit(), whatever had the name keeps it.
// Every step throws on failure.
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
  std::string draft_path_;
  Fd fd_;
  bool nameless_ = false;
};

}  // namespace larder
