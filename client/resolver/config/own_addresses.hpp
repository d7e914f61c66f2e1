// Tells which addresses this host has at the moment. No function here sends a packet.
#pragma once

#include "client/common/net/endpoint.hpp"
#include "client/resolver/config/networks.hpp"

namespace larder::resolver {

[[nodiscard]] bool is_loopback(const Address& address);
// Returns true for loopback, and for the addresses of this host's interfaces.
[[nodiscard]] bool is_on_this_host(const Address& address);

// Returns whether a query to `server` would arrive at one of the `listen` addresses. `is_local` says which addresses a
// wildcard stands for.
[[nodiscard]] bool reaches_listener(const Address& server, const std::vector<net::Endpoint>& listen,
                                    bool (*is_local)(const Address&));

}  // namespace larder::resolver
