#pragma once

#include <list>
#include <unordered_map>

#include "client/resolver/listeners/tcp_connection.hpp"
#include "client/resolver/listeners/tcp_handover.hpp"

namespace larder::resolver {

// A socket from which all workers accept, and what its connections speak: TCP, TLS or HTTPS.
struct AcceptingSocket {
  Fd socket;
  Endpoint::Protocol protocol;
};

// Serves all of a worker's connections, so that one limit covers them. Queries are pipelined, and replies go out as
// they are ready (RFC 7766).
class TcpListener final : public Listener {
 public:
  TcpListener(program::EventLoop& loop, const std::vector<AcceptingSocket>& sockets, const TcpHandover& handover,
              const Setup& setup, Responder& responder, WorkerStatus& status);
  ~TcpListener() override;

  void deliver(const Client& client, Bytes reply) override;
  void flush() override;
  void tick() override;
  // A plain connection is handed over to another worker once it has all its replies. An encrypted one cannot be, so it
  // is served until it falls quiet, or for a few seconds at most.
  void retire() override;
  [[nodiscard]] bool busy() const noexcept override { return !connections_.empty(); }

 private:
  struct Watched;

  void accept(const AcceptingSocket& from);
  void accept_handover();
  void open(Fd socket, const Address& peer, Endpoint::Protocol protocol, std::vector<std::uint8_t> unread);
  void evict();
  void drain();
  void advance(Watched& watched);
  void schedule(Watched& watched);
  void close(std::uint64_t id);

  program::EventLoop& loop_;
  const TcpHandover& handover_;
  TcpConnection::Context context_;
  std::list<program::Watch> accept_watches_;
  program::Timer handover_timer_;
  program::Timer drain_timer_;
  bool retiring_ = false;
  unsigned drain_steps_ = 0;
  std::uint64_t last_id_ = 0;
  std::unordered_map<std::uint64_t, std::unique_ptr<Watched>> connections_;
  std::vector<std::uint64_t> scheduled_;
};

}  // namespace larder::resolver
