#pragma once

#include "client/resolver/listeners/tcp_handover.hpp"
#include "client/resolver/worker/worker.hpp"

namespace larder::resolver {

// Logs a line if this host does not have the address yet. Returns false if it cannot even be bound in advance: the host
// has no IPv6 at all, or lacks the interface that the address names.
bool check_listen_address(const Address& address);
// Returns the addresses that can be bound, and logs what is amiss with any. Throws if there is none.
std::vector<Address> usable_listen_addresses(const StartupConfig& config);

// The sockets that clients reach, and the one place that knows which kinds of listener there are. The supervisor holds
// the sockets, so that what is queued in one outlives the worker that reads it.
class ListeningSockets {
 public:
  // Binds every usable address, including those that the host will get later. Throws an error with the remedy if one is
  // taken, even by a process that would share it.
  explicit ListeningSockets(const StartupConfig& config);

  [[nodiscard]] const std::vector<Address>& addresses() const noexcept { return addresses_; }
  // Returns the descriptors that the worker in this slot must keep open after fork().
  [[nodiscard]] std::vector<int> descriptors(std::size_t slot) const;
  [[nodiscard]] Listeners make_listeners(std::size_t slot, program::EventLoop& loop, Responder& responder,
                                         const Config& config, WorkerStatus& status) const;

 private:
  std::vector<Address> addresses_;
  // All workers share one TCP socket for each address. Each worker slot has its own UDP sockets and its own handover.
  std::vector<Fd> tcp_;
  std::vector<std::vector<Fd>> udp_;
  std::vector<TcpHandover> handovers_;
};

}  // namespace larder::resolver
