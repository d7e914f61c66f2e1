#pragma once

#include <list>
#include <unordered_map>

#include "client/resolver/listeners/eviction_order.hpp"
#include "client/resolver/listeners/tcp_handover.hpp"
#include "client/resolver/worker/responder.hpp"

namespace larder::resolver {

// Serves a worker's TCP connections (RFC 7766): queries are pipelined, and replies go out as they are ready.
class TcpListener final : public Listener {
 public:
  // A connection that reaches either limit is not read until it is below both again.
  static constexpr std::size_t kMaxWaitingQueries = 128;
  static constexpr std::size_t kMaxUnsentBytes = 64 * kKiB;

  // All workers accept from the same `sockets`.
  TcpListener(program::EventLoop& loop, const std::vector<Fd>& sockets, const TcpHandover& handover,
              const Config& config, Responder& responder, WorkerStatus& status);
  ~TcpListener() override;

  void deliver(const Client& client, Bytes reply) override;
  void flush() override;
  void tick() override;
  // Each connection is handed over to the next worker once it has all its replies.
  void retire() override;
  [[nodiscard]] bool busy() const noexcept override { return !connections_.empty(); }

 private:
  struct Connection;

  void accept(int socket);
  void accept_handover();
  void open(Fd socket, const Address& peer, std::vector<std::uint8_t> unread);
  void evict();
  void read(Connection& connection);
  void answer(Connection& connection);
  void write(Connection& connection);
  void advance(Connection& connection);
  void schedule(Connection& connection);
  void close(Connection& connection);

  program::EventLoop& loop_;
  const TcpHandover& handover_;
  const Config& config_;
  Responder& responder_;
  WorkerStatus& status_;
  std::list<program::Watch> accept_watches_;
  program::Timer retry_handover_;
  bool retiring_ = false;
  std::uint64_t last_id_ = 0;
  EvictionOrder eviction_order_;
  std::unordered_map<std::uint64_t, std::unique_ptr<Connection>> connections_;
  std::vector<std::uint64_t> scheduled_;
  std::array<std::uint8_t, dns::kMaxMessageBytes> scratch_;
};

}  // namespace larder::resolver
