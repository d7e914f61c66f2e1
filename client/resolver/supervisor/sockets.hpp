#pragma once

#include <vector>

#include "client/resolver/config/config.hpp"

namespace larder::resolver {

// The listening sockets. The supervisor holds them, so that what is queued in one outlives the worker that reads it.
class Sockets {
 public:
  // Throws, with the remedy, if an address is taken, even by a process that would share it.
  explicit Sockets(const StartupConfig& config);

  // One for each address. Each worker has UDP sockets of its own, and all share those for TCP.
  [[nodiscard]] std::vector<int> udp(std::size_t worker) const;
  [[nodiscard]] std::vector<int> tcp() const;

 private:
  std::vector<Fd> tcp_;
  std::vector<std::vector<Fd>> udp_;
};

}  // namespace larder::resolver
