#pragma once

#include <string>

#include "arena/support/base/fd.hpp"

namespace larder::cachedb {

// A non-blocking listening socket that only this host can reach. A Unix socket's file goes when it does.
class Listener {
 public:
  // `where` is a path or ADDR:PORT. Throws, with the remedy.
  explicit Listener(const std::string& where);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  [[nodiscard]] int fd() const noexcept { return socket_.get(); }
  // Empty if it fails, and errno says why.
  [[nodiscard]] Fd accept() const noexcept;

 private:
  std::string path_;  // Empty for TCP.
  Fd socket_;
};

}  // namespace larder::cachedb
