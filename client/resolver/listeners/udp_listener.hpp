#pragma once

#include "client/resolver/worker/responder.hpp"

namespace larder::resolver {

// Serves one UDP socket, in batches.
class UdpListener final : public Listener {
 public:
  // The supervisor owns the socket, so queries that are queued in it survive this worker.
  UdpListener(program::EventLoop& loop, int socket, const Address& address, const Networks& proxies,
              Responder& responder, WorkerStatus& status);

  void deliver(const Client& client, Bytes reply) override;
  void flush() override;
  void retire() override { watch_.stop(); }

 private:
  static constexpr unsigned kBatch = Responder::kMaxBatch;

  struct Buffers {
    std::array<std::uint8_t, 4096> in;
    std::array<std::uint8_t, dns::kDefaultUdpBytes + 256> out;
  };

  void serve();
  unsigned serve_batch();
  void take_proxy_header(Request& request);
  // Adds a reply to the batch that send_staged() sends. Requires that both arguments stay in place until then.
  void stage(Client& client, Bytes reply) noexcept;
  void send_staged() noexcept;

  int socket_;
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
