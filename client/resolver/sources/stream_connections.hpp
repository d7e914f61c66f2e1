#pragma once

#include "client/common/net/stream.hpp"
#include "client/resolver/sources/stream_pool.hpp"

namespace larder::resolver {

// Starts a connection over TCP, TLS or HTTPS, as the endpoint says. A UDP endpoint gets TCP. `tls` may be null if the
// endpoint is not encrypted. Requires that all arguments outlive the connection, and throws if it cannot connect.
[[nodiscard]] std::shared_ptr<StreamPool::Connection> connect_stream(program::EventLoop& loop, StreamPool& pool,
                                                                     const Endpoint& endpoint,
                                                                     const net::TlsContext* tls,
                                                                     net::TlsSession& session);

}  // namespace larder::resolver
