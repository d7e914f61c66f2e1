#pragma once

#include <string>

#include "arena/support/base/fd.hpp"

namespace larder::cachedb {

// A non-blocking listening socket that only this host can reach. The destructor removes a Unix socket's file.
class Listener {
 public:
  // Listens on `where`, which is a path or ADDR:PORT. Throws an error that suggests a remedy if it cannot.
  explicit Listener(const std::string& where);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  [[nodiscard]] int fd() const noexcept { return socket_.get(); }
  // Returns a client's socket. On failure it returns an empty Fd and sets errno.
  [[nodiscard]] Fd accept() const noexcept;

 private:
  std::string path_;  // The path is empty for TCP.
  Fd socket_;
};

}  // namespace larder::cachedb
