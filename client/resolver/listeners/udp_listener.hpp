#pragma once

#include "client/resolver/worker/responder.hpp"

namespace larder::resolver {

// Serves one UDP socket, in batches.
class UdpListener final : public Listener {
 public:
  // A reply to a datagram may use this much of its buffer.
  static constexpr std::size_t kReplyRoom = dns::kDefaultUdpBytes + 256;

  // The supervisor owns the socket, so queries that are queued in it survive this worker.
  UdpListener(program::EventLoop& loop, int socket, const Address& address, const Networks& proxies,
              Responder& responder, WorkerStatus& status);

  void deliver(const Client& client, Bytes reply) override;
  void flush() override;
  void retire() override { watch_.stop(); }

  // These two are for a datagram that has come another way. If this socket would have received it, adopt() prepares
  // its request so that deliver() can reply. Requires that the request has its message and its client's address.
  [[nodiscard]] bool serves(const Address& destination) const noexcept {
    return address_.port() == destination.port() && address_.covers(destination);
  }
  void adopt(Request& request, const Address& destination);

 private:
  static constexpr unsigned kBatch = Responder::kMaxBatch;

  struct Buffers {
    std::array<std::uint8_t, 4096> in;
    std::array<std::uint8_t, kReplyRoom> out;
  };

  void serve();
  unsigned serve_batch();
  void take_proxy_header(Request& request);
  // Adds a reply to the batch that send_staged() sends. Requires that both arguments stay in place until then.
  void stage(Client& client, Bytes reply) noexcept;
  void send_staged() noexcept;

  int socket_;
  Address address_;
  std::size_t control_bytes_;  // This is 0 unless the socket has a wildcard address.
  const Networks* proxies_;    // This is null if there are none.
  Responder& responder_;
  WorkerStatus& status_;
  program::Watch watch_;

  std::array<Request, kBatch> requests_;
  std::array<mmsghdr, kBatch> received_;
  std::array<iovec, kBatch> received_vectors_;
  unsigned staged_count_ = 0;
  std::array<mmsghdr, kBatch> staged_;
  std::array<iovec, kBatch> staged_vectors_;

  std::vector<Client> deferred_clients_;
  std::vector<std::uint8_t> deferred_replies_;  // These are frames, in the order of `deferred_clients_`.
  std::array<Buffers, kBatch> buffers_;
};

}  // namespace larder::resolver
