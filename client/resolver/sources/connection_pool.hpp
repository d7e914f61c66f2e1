#pragma once

#include <unordered_map>

#include "client/common/net/stream.hpp"
#include "client/resolver/sources/stream_pool.hpp"

namespace larder::resolver {

// One worker's sockets to its upstreams. A StreamPool for each upstream manages those for TCP, TLS and HTTPS.
//
// Each UDP query gets a socket of its own, on a port that the kernel picks at random (RFC 5452). That costs more than
// the rest of a miss, so past 500 a second to one upstream, up to 64 queries that come within 2 ms share one.
// A forger must still guess the port and the ID of each.
class ConnectionPool final : public QuerySender {
 public:
  // `tls` may be null if no upstream uses it.
  ConnectionPool(program::EventLoop& loop, const net::TlsContext* tls);
  ~ConnectionPool() override;

  void ask(const Upstream& upstream, bool needs_stream, Exchange& exchange, Clock::time_point now) override;
  // Sends the queued UDP queries in batches. If that fails, their exchanges are called back before this returns.
  void flush();
  // Closes the UDP sockets on which no query waits.
  void close_idle(Clock::time_point now);

 private:
  class UdpConnection;
  struct ReceiveBuffers;
  struct OpenConnections {
    std::shared_ptr<UpstreamConnection> datagrams;
    net::TlsSession tls_session;
    std::optional<StreamPool> streams;
    // Each new UDP socket moves this later. While it is too far ahead of the clock, queries share a socket.
    Clock::time_point rate_limit_time;

    bool may_open_socket(Clock::time_point now) noexcept;
  };

  program::EventLoop& loop_;
  LoopScheduler scheduler_{loop_};
  const net::TlsContext* tls_;
  std::unique_ptr<ReceiveBuffers> receive_buffers_;
  std::unordered_map<const Upstream*, OpenConnections> open_;
  std::vector<std::shared_ptr<UdpConnection>> unsent_;
};

}  // namespace larder::resolver
