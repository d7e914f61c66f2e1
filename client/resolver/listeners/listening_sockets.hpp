#pragma once

#include "client/common/xdp/attachment.hpp"
#include "client/resolver/listeners/inherited_sockets.hpp"
#include "client/resolver/listeners/tcp_listener.hpp"
#include "client/resolver/worker/worker.hpp"

namespace larder::resolver {

// Logs a line if this host does not have the address yet. Returns false if it cannot even be bound in advance: the host
// has no IPv6 at all, or lacks the interface that the address names.
bool check_listen_address(const Address& address);
// Returns the addresses that can be bound, and logs what is amiss with any. Throws if there is none.
std::vector<Endpoint> usable_listen_addresses(const StartupConfig& config);

// The sockets that clients reach, and the one place that knows which kinds of listener there are. The supervisor holds
// the sockets, so that what is queued in one outlives the worker that reads it.
class ListeningSockets {
 public:
  // Takes the inherited sockets that fit, and binds every other usable address, including those that the host will get
  // later. Throws an error with the remedy if one is taken, even by a process that would share it.
  ListeningSockets(const StartupConfig& config, InheritedSockets inherited);

  [[nodiscard]] const std::vector<Endpoint>& endpoints() const noexcept { return endpoints_; }
  // This is empty if there are no metrics to serve.
  [[nodiscard]] const Fd& metrics() const noexcept { return metrics_; }
  // This is empty unless XDP is in use.
  [[nodiscard]] const std::optional<xdp::Attachment>& xdp() const noexcept { return xdp_; }
  // Has XDP follow the host's addresses, and logs when it cannot. Call it about once a second.
  void refresh_xdp();

  // These return what the next resolver should inherit. systemd does not get XDP's part, which must end with us.
  [[nodiscard]] std::vector<NamedSocket> for_service_manager() const;
  [[nodiscard]] std::vector<NamedSocket> for_takeover() const;

  // Returns the descriptors that the worker in this slot must keep open after fork().
  [[nodiscard]] std::vector<int> descriptors(std::size_t slot) const;
  [[nodiscard]] Listeners make_listeners(std::size_t slot, program::EventLoop& loop, Responder& responder,
                                         const Setup& setup, WorkerStatus& status) const;

 private:
  // The kernel spreads the datagrams for one address over these sockets.
  struct UdpGroup {
    Address address;
    std::vector<Fd> sockets;
  };

  void attach_xdp(InheritedSockets& inherited);
  [[nodiscard]] std::vector<const xdp::Attachment::Queue*> xdp_queues_of(std::size_t slot) const;
  [[nodiscard]] std::vector<int> sockets_of(const UdpGroup& group, std::size_t slot) const;

  std::vector<Endpoint> endpoints_;
  std::size_t workers_;
  std::vector<AcceptingSocket> tcp_;  // There is one for each endpoint, which all workers share.
  std::vector<UdpGroup> udp_;
  TcpHandover handover_;
  Fd metrics_;
  std::string xdp_interface_;
  std::optional<xdp::Attachment> xdp_;
  std::string xdp_trouble_;
};

}  // namespace larder::resolver
