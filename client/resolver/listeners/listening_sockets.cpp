#include "client/resolver/listeners/listening_sockets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <thread>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/resolver/listeners/udp_listener.hpp"
#include "client/resolver/listeners/xdp_listener.hpp"

namespace larder::resolver {
namespace {

constexpr int kUdpBufferBytes = 4 * kMiB;

const std::string kHandoverSendingName = "handover-sending";
const std::string kHandoverReceivingName = "handover-receiving";

// systemd allows no colon in a name.
std::string socket_name(std::string_view kind, const Address& address) {
  std::string name = fmt::format("{}-{}", kind, address.text());
  std::ranges::replace(name, ':', '_');
  return name;
}

bool set_option(const Fd& socket, int level, int name, int value = 1) {
  return ::setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

Error cannot_listen(const Address& address, int code) {
  std::string_view remedy = "choose another --listen address";
  if (code == EADDRINUSE) remedy = "stop the program that holds it (ss -lntup shows it), or choose another --listen";
  if (code == EACCES) remedy = "start as root with --user, grant CAP_NET_BIND_SERVICE, or choose a port from 1024 up";
  return Error{fmt::format("cannot listen on {}: {}; {}", address.text(), errno_text(code), remedy)};
}

Fd new_socket(const Address& address, int type) {
  Fd socket(::socket(address.family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) throw cannot_listen(address, errno);
  if (address.is_v6()) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY);
  // This lets us bind an address that the host does not have yet, while we still have the privilege. It covers IPv6.
  set_option(socket, IPPROTO_IP, IP_FREEBIND);
  return socket;
}

// The workers of a resolver that has just been killed hold its ports for a moment longer.
void bind_with_retries(const Fd& socket, const Address& address) {
  for (int tries_left = 50; ::bind(socket.get(), address.data(), address.size()) != 0; --tries_left) {
    if (errno != EADDRINUSE || tries_left == 0) throw cannot_listen(address, errno);
    std::this_thread::sleep_for(Milliseconds(10));
  }
}

Fd open_tcp(const Address& address) {
  Fd socket = new_socket(address, SOCK_STREAM);
  set_option(socket, SOL_SOCKET, SO_REUSEADDR);
  bind_with_retries(socket, address);
  if (::listen(socket.get(), SOMAXCONN) != 0) throw cannot_listen(address, errno);
  return socket;
}

void configure_udp(const Fd& socket, const Address& address) {
  for (const auto& [forced, capped] : {std::pair(SO_RCVBUFFORCE, SO_RCVBUF), std::pair(SO_SNDBUFFORCE, SO_SNDBUF)}) {
    // Without the privilege, asking again could shrink an inherited socket's buffer.
    int size = 0;
    socklen_t length = sizeof size;
    ::getsockopt(socket.get(), SOL_SOCKET, capped, &size, &length);
    if (size < kUdpBufferBytes && !set_option(socket, SOL_SOCKET, forced, kUdpBufferBytes))
      set_option(socket, SOL_SOCKET, capped, kUdpBufferBytes);
  }
  // A forged "packet too big" must not make us fragment replies (RFC 9715 section 3.1).
  if (address.is_v6()) {
    set_option(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_OMIT);
    if (address.is_wildcard()) set_option(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO);
  } else {
    set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_OMIT);
    if (address.is_wildcard()) set_option(socket, IPPROTO_IP, IP_PKTINFO);
  }
}

// Adds sockets until each worker has its own. Inherited ones may not allow that, and are then shared.
void complete_udp_group(std::vector<Fd>& sockets, const Address& address, std::size_t workers) {
  const bool is_inherited = !sockets.empty();
  for (const Fd& socket : sockets) configure_udp(socket, address);
  // With SO_REUSEPORT we could join another process on the port unawares. This bind lacks it, and would fail.
  if (!is_inherited) bind_with_retries(new_socket(address, SOCK_DGRAM), address);
  while (sockets.size() < workers) {
    Fd socket = new_socket(address, SOCK_DGRAM);
    set_option(socket, SOL_SOCKET, SO_REUSEPORT);
    configure_udp(socket, address);
    if (::bind(socket.get(), address.data(), address.size()) != 0) {
      if (is_inherited) return;
      throw cannot_listen(address, errno);
    }
    sockets.push_back(std::move(socket));
  }
}

Fd first_of(std::vector<Fd> sockets) { return sockets.empty() ? Fd() : std::move(sockets.front()); }

// Tries the address without taking a port.
bool can_bind_now(Address address) {
  reinterpret_cast<sockaddr_in*>(address.data())->sin_port = 0;  // The port lies at the same place for IPv6.
  const Fd probe(::socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  set_option(probe, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT);
  return ::bind(probe.get(), address.data(), address.size()) == 0 || errno != EADDRNOTAVAIL;
}

}  // namespace

bool check_listen_address(const Address& address) {
  if (!Fd(::socket(address.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0)) && errno == EAFNOSUPPORT) {
    program::log("not listening on {}, as this host does not support that kind of address", address.text());
    return false;
  }
  try {
    if (!can_bind_now(address.on_current_interface())) {
      program::log("this host does not have {} now; it will be served once the address exists", address.text());
    }
    return true;
  } catch (const Error& error) {
    program::log("not listening on {}: {}; restart once it exists", address.text(), error.what());
    return false;
  }
}

std::vector<Endpoint> usable_listen_addresses(const StartupConfig& config) {
  std::vector<Endpoint> usable;
  std::ranges::copy_if(config.listen, std::back_inserter(usable), check_listen_address, &Endpoint::address);
  if (usable.empty()) throw Error("none of the addresses to listen on can be used; add one such as 127.0.0.1:53");
  return usable;
}

ListeningSockets::ListeningSockets(const StartupConfig& config, InheritedSockets inherited)
    : endpoints_(usable_listen_addresses(config)),
      workers_(config.workers),
      handover_(inherited.take_named(kHandoverSendingName), inherited.take_named(kHandoverReceivingName)),
      xdp_interface_(config.xdp) {
  const bool has_metrics = config.metrics && check_listen_address(*config.metrics);
  if (has_metrics) metrics_ = first_of(inherited.take_bound(*config.metrics, SOCK_STREAM));
  for (const Endpoint& endpoint : endpoints_) {
    tcp_.push_back({first_of(inherited.take_bound(endpoint.address, SOCK_STREAM)),
                    endpoint.is_encrypted() ? endpoint.protocol : Endpoint::Protocol::tcp});
    if (!endpoint.is_encrypted())
      udp_.push_back({endpoint.address, inherited.take_bound(endpoint.address, SOCK_DGRAM)});
  }
  if (!xdp_interface_.empty()) attach_xdp(inherited);
  inherited.close_rest();

  for (std::size_t i = 0; i < tcp_.size(); ++i) {
    if (!tcp_[i].socket) tcp_[i].socket = open_tcp(endpoints_[i].address);
  }
  for (UdpGroup& group : udp_) complete_udp_group(group.sockets, group.address, workers_);
  if (has_metrics && !metrics_) metrics_ = program::listen_tcp(*config.metrics);
}

void ListeningSockets::attach_xdp(InheritedSockets& inherited) {
  std::vector<Address> addresses(udp_.size());
  std::ranges::transform(udp_, addresses.begin(), &UdpGroup::address);
  try {
    xdp_.emplace(xdp_interface_, addresses, [&](const std::string& name) { return inherited.take_named(name); });
    program::log("XDP on {} has {}", xdp_interface_, xdp_->description());
    refresh_xdp();
  } catch (const Error& error) {
    program::log("using only sockets, and no XDP: {}", error.what());
  }
}

void ListeningSockets::refresh_xdp() {
  try {
    xdp_->refresh();
    if (!std::exchange(xdp_trouble_, {}).empty()) program::log("XDP on {} takes queries again", xdp_interface_);
  } catch (const Error& error) {
    if (std::exchange(xdp_trouble_, error.what()) != error.what())
      program::log("XDP on {} leaves all queries to the sockets for now: {}", xdp_interface_, error.what());
  }
}

std::vector<NamedSocket> ListeningSockets::for_takeover() const {
  std::vector<NamedSocket> all = for_service_manager();
  if (!xdp_) return all;
  for (auto& [name, fd] : xdp_->descriptors()) all.push_back({std::move(name), fd});
  return all;
}

std::vector<NamedSocket> ListeningSockets::for_service_manager() const {
  std::vector<NamedSocket> all{{kHandoverSendingName, handover_.sending_end()},
                               {kHandoverReceivingName, handover_.receiving_end()}};
  for (std::size_t i = 0; i < tcp_.size(); ++i)
    all.push_back({socket_name("tcp", endpoints_[i].address), tcp_[i].socket.get()});
  for (const UdpGroup& group : udp_) {
    for (const Fd& socket : group.sockets) all.push_back({socket_name("udp", group.address), socket.get()});
  }
  if (metrics_) all.push_back({"metrics", metrics_.get()});
  return all;
}

// An earlier resolver may have had more workers or fewer. Still, every socket has a reader and every worker a socket.
std::vector<int> ListeningSockets::sockets_of(const UdpGroup& group, std::size_t slot) const {
  std::vector<int> own;
  for (std::size_t i = slot % group.sockets.size(); i < group.sockets.size(); i += workers_)
    own.push_back(group.sockets[i].get());
  return own;
}

std::vector<const xdp::Attachment::Queue*> ListeningSockets::xdp_queues_of(std::size_t slot) const {
  std::vector<const xdp::Attachment::Queue*> own;
  for (std::size_t i = slot; xdp_ && i < xdp_->queues().size(); i += workers_) own.push_back(&xdp_->queues()[i]);
  return own;
}

std::vector<int> ListeningSockets::descriptors(std::size_t slot) const {
  std::vector<int> all{handover_.sending_end(), handover_.receiving_end()};
  for (const AcceptingSocket& each : tcp_) all.push_back(each.socket.get());
  for (const UdpGroup& group : udp_) std::ranges::copy(sockets_of(group, slot), std::back_inserter(all));
  for (const auto* queue : xdp_queues_of(slot)) all.insert(all.end(), {queue->socket.get(), queue->memory.get()});
  return all;
}

Listeners ListeningSockets::make_listeners(std::size_t slot, program::EventLoop& loop, Responder& responder,
                                           const Setup& setup, WorkerStatus& status) const {
  Listeners listeners;
  listeners.push_back(std::make_unique<TcpListener>(loop, tcp_, handover_, setup, responder, status));
  std::vector<UdpListener*> sockets;
  for (const UdpGroup& group : udp_) {
    for (const int socket : sockets_of(group, slot)) {
      auto udp = std::make_unique<UdpListener>(loop, socket, group.address, setup.config.proxy_from, responder, status);
      sockets.push_back(udp.get());
      listeners.push_back(std::move(udp));
    }
  }
  for (const auto* queue : xdp_queues_of(slot))
    listeners.push_back(std::make_unique<XdpListener>(loop, *xdp_, *queue, sockets, responder, status));
  return listeners;
}

}  // namespace larder::resolver
