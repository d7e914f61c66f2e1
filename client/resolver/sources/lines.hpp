#pragma once

#include <unordered_map>

#include "client/common/net/stream.hpp"
#include "client/resolver/sources/line.hpp"
#include "client/resolver/sources/routes.hpp"

namespace larder::resolver {

// One worker's sockets to its upstreams.
//
// Each UDP query gets a socket of its own, on a port that the kernel picks at random (RFC 5452). That costs more than
// the rest of a miss, so past 500 a second to one upstream, up to 64 queries that come within 2 ms share one.
// A forger must still guess the port and the ID of each.
class Lines {
 public:
  // `tls` may be null if no upstream uses it.
  Lines(program::EventLoop& loop, const net::TlsContext* tls);
  ~Lines();

  // Queues the exchange's query, over TCP if the upstream is not for UDP or `needs_stream`. Throws if it cannot.
  void ask(const Upstream& upstream, bool needs_stream, Exchange& exchange, Clock::time_point now);
  // Sends what is queued, in batches. It may call exchanges back.
  void flush();
  void close_idle(Clock::time_point now);

  [[nodiscard]] program::EventLoop& loop() const noexcept { return loop_; }

 private:
  class DatagramLine;
  class StreamLine;
  struct Inbox;
  struct Current {
    std::shared_ptr<Line> datagrams;
    std::shared_ptr<Line> stream;
    Clock::time_point sockets_paid_until;

    bool may_open_socket(Clock::time_point now) noexcept;
  };

  program::EventLoop& loop_;
  const net::TlsContext* tls_;
  std::unique_ptr<Inbox> inbox_;
  std::unordered_map<const Upstream*, Current> current_;  // The lines that take new queries.
  std::vector<std::shared_ptr<DatagramLine>> unsent_;
};

}  // namespace larder::resolver
