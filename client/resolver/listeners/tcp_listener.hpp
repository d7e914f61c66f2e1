#pragma once

#include <list>
#include <unordered_map>

#include "client/resolver/listeners/handover.hpp"
#include "client/resolver/worker/responder.hpp"

namespace larder::resolver {

// Serves a worker's TCP connections (RFC 7766): queries are pipelined, and replies go out as they are ready.
class TcpListener final : public Listener {
 public:
  // Past these, a connection is not read until it has caught up.
  static constexpr std::size_t kMaxWaitingQueries = 128;
  static constexpr std::size_t kMaxUnsentBytes = 64 * kKiB;

  // All workers accept from the same `sockets`.
  TcpListener(program::EventLoop& loop, const std::vector<int>& sockets, const Handover& handover, const Config& config,
              Responder& responder, WorkerStatus& status);
  ~TcpListener();

  void deliver(const Client& client, Bytes reply) override;
  // It may take in queries that had been held back.
  void flush();
  // Call it about once a second.
  void tick();

  // Reads no more. Each connection is handed over once it has all its replies.
  void retire();
  [[nodiscard]] bool empty() const noexcept { return connections_.empty(); }

 private:
  struct Connection;

  void accept(int socket);
  void adopt();
  void open(Fd socket, const Address& peer, std::vector<std::uint8_t> unread);
  void evict();
  void read(Connection& connection);
  void answer(Connection& connection);
  void write(Connection& connection);
  void settle(Connection& connection);
  void touch(Connection& connection);
  void close(Connection& connection);

  program::EventLoop& loop_;
  const Handover& handover_;
  const Config& config_;
  Responder& responder_;
  WorkerStatus& status_;
  std::list<program::Watch> entrances_;
  program::Timer retry_handover_;
  bool retiring_ = false;
  std::uint64_t last_id_ = 0;
  std::unordered_map<std::uint64_t, std::unique_ptr<Connection>> connections_;
  std::vector<std::uint64_t> touched_;
  std::array<std::uint8_t, dns::kMaxMessageBytes> scratch_;
};

}  // namespace larder::resolver
