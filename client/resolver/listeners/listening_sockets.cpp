#include "client/resolver/listeners/listening_sockets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <thread>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/resolver/listeners/tcp_listener.hpp"
#include "client/resolver/listeners/udp_listener.hpp"

namespace larder::resolver {
namespace {

constexpr int kUdpBufferBytes = 4 * kMiB;

enum class Sharing : bool { alone, among_workers };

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

Fd open_udp(const Address& address, Sharing sharing) {
  Fd socket = new_socket(address, SOCK_DGRAM);
  if (sharing == Sharing::among_workers) set_option(socket, SOL_SOCKET, SO_REUSEPORT);
  for (const auto& [forced, capped] : {std::pair(SO_RCVBUFFORCE, SO_RCVBUF), std::pair(SO_SNDBUFFORCE, SO_SNDBUF)}) {
    if (!set_option(socket, SOL_SOCKET, forced, kUdpBufferBytes))
      set_option(socket, SOL_SOCKET, capped, kUdpBufferBytes);
  }
  // A forged "packet too big" must not make us fragment replies (RFC 9715 section 3.1).
  if (address.is_v6()) {
    set_option(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_OMIT);
    if (is_wildcard(address)) set_option(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO);
  } else {
    set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_OMIT);
    if (is_wildcard(address)) set_option(socket, IPPROTO_IP, IP_PKTINFO);
  }
  bind_with_retries(socket, address);
  return socket;
}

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

std::vector<Address> usable_listen_addresses(const StartupConfig& config) {
  std::vector<Address> addresses;
  std::ranges::copy_if(config.listen, std::back_inserter(addresses), check_listen_address);
  if (addresses.empty()) throw Error("none of the addresses to listen on can be used; add one such as 127.0.0.1:53");
  return addresses;
}

ListeningSockets::ListeningSockets(const StartupConfig& config)
    : addresses_(usable_listen_addresses(config)), udp_(config.workers), handovers_(config.workers) {
  for (const Address& address : addresses_) {
    // With SO_REUSEPORT we could join another process on the port unawares. These two binds lack it, and would fail.
    tcp_.push_back(open_tcp(address));
    open_udp(address, Sharing::alone).reset();
    for (std::vector<Fd>& sockets : udp_) sockets.push_back(open_udp(address, Sharing::among_workers));
  }
}

std::vector<int> ListeningSockets::descriptors(std::size_t slot) const {
  std::vector<int> all{handovers_[slot].sending_end(), handovers_[slot].receiving_end()};
  for (const Fd& socket : tcp_) all.push_back(socket.get());
  for (const Fd& socket : udp_[slot]) all.push_back(socket.get());
  return all;
}

Listeners ListeningSockets::make_listeners(std::size_t slot, program::EventLoop& loop, Responder& responder,
                                           const Config& config, WorkerStatus& status) const {
  Listeners listeners;
  listeners.push_back(std::make_unique<TcpListener>(loop, tcp_, handovers_[slot], config, responder, status));
  for (std::size_t i = 0; i < udp_[slot].size(); ++i) {
    listeners.push_back(std::make_unique<UdpListener>(loop, udp_[slot][i].get(), addresses_[i], responder));
  }
  return listeners;
}

}  // namespace larder::resolver
