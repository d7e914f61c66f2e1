#pragma once

#include "client/resolver/listeners/tcp_handover.hpp"
#include "client/resolver/worker/worker.hpp"

namespace larder::resolver {

// The sockets that clients reach, and the one place that knows which kinds of listener there are. The supervisor holds
// the sockets, so that what is queued in one outlives the worker that reads it.
class ListeningSockets {
 public:
  // Binds every address. Throws an error with the remedy if one is taken, even by a process that would share it.
  explicit ListeningSockets(const StartupConfig& config);

  // Returns the descriptors that the worker in this slot must keep open after fork().
  [[nodiscard]] std::vector<int> descriptors(std::size_t slot) const;
  [[nodiscard]] Listeners make_listeners(std::size_t slot, program::EventLoop& loop, Responder& responder,
                                         const Config& config, WorkerStatus& status) const;

 private:
  // All workers share one TCP socket for each address. Each worker slot has its own UDP sockets and its own handover.
  std::vector<Fd> tcp_;
  std::vector<std::vector<Fd>> udp_;
  std::vector<TcpHandover> handovers_;
};

}  // namespace larder::resolver
