#include "client/resolver/config/own_addresses.hpp"

#include <algorithm>

#include "arena/support/base/fd.hpp"

namespace larder::resolver {

bool is_loopback(const Address& address) { return Networks(dns::loopback_networks()).contains(address); }

// The kernel reaches one of its own addresses from that same address. Listing the interfaces instead would take a
// netlink socket, which the systemd unit forbids.
bool is_on_this_host(const Address& address) {
  if (is_loopback(address)) return true;
  const Fd probe(::socket(address.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  Address source;
  socklen_t size = Address::kCapacity;
  return probe && ::connect(probe.get(), address.data(), address.size()) == 0 &&
         ::getsockname(probe.get(), source.data(), &size) == 0 && same_bytes(source.ip(), address.ip());
}

bool reaches_listener(const Address& server, const std::vector<net::Endpoint>& listen,
                      bool (*is_local)(const Address&)) {
  return std::ranges::any_of(listen, [&](const net::Endpoint& listener) {
    const Address& own = listener.address;
    const bool covers = own.is_wildcard() && own.covers(server) && own.port() == server.port();
    return own == server || (covers && is_local(server));
  });
}

}  // namespace larder::resolver
