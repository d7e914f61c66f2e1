#pragma once

#include "client/resolver/listeners/eviction_order.hpp"
#include "client/resolver/listeners/session.hpp"
#include "client/resolver/worker/responder.hpp"

namespace larder::resolver {

// One client's connection, with its layers from the socket up: a PROXY header, TLS, and a Session. The first two are
// optional. It never waits, and the TcpListener decides when each call is made.
class TcpConnection final : Session::Connection {
 public:
  // A connection that reaches either limit is not read until it is below both again.
  static constexpr std::size_t kMaxWaitingQueries = 128;
  static constexpr std::size_t kMaxUnsentBytes = 64 * kKiB;

  // What all of a worker's connections share.
  struct Context {
    const Setup& setup;
    Responder& responder;
    WorkerStatus& status;
    Listener& listener;
    EvictionOrder eviction_order;
    std::array<std::uint8_t, dns::kMaxMessageBytes> scratch;
    std::array<std::uint8_t, dns::kMaxMessageBytes> padded;
  };
  // A client's return path holds this.
  struct ReturnPath {
    std::uint64_t connection;
    std::int32_t stream;
  };

  // `unread` has the bytes that another worker has read from the socket, and not used.
  TcpConnection(Context& context, std::uint64_t id, Fd socket, const Address& peer, Endpoint::Protocol protocol,
                std::vector<std::uint8_t> unread);
  TcpConnection(const TcpConnection&) = delete;
  TcpConnection& operator=(const TcpConnection&) = delete;
  ~TcpConnection();

  void read();
  // Gives the Responder the queries that have been read.
  void answer();
  void add_reply(std::int32_t stream, Bytes reply);
  void write();
  void announce_end();
  void end_input() noexcept { input_ended_ = true; }

  // Call it once a second. Returns false if the connection has been idle for too long.
  [[nodiscard]] bool tick() noexcept;
  // Returns whether anything has been read or replied since the last call, or at first, in about the last second.
  [[nodiscard]] bool was_active() noexcept { return std::exchange(is_active_, false); }
  // Returns what another worker needs to go on with a connection that is not encrypted.
  [[nodiscard]] std::vector<std::uint8_t> unused_input() const;

  [[nodiscard]] int socket() const noexcept { return socket_.get(); }
  [[nodiscard]] bool is_encrypted() const noexcept { return protocol_ != Endpoint::Protocol::tcp; }
  [[nodiscard]] bool is_broken() const noexcept { return is_broken_; }
  [[nodiscard]] bool input_ended() const noexcept { return input_ended_; }
  [[nodiscard]] bool has_unsent() const noexcept { return !unsent_.empty(); }
  // Returns whether every query has been answered, and every reply sent.
  [[nodiscard]] bool is_settled() const noexcept { return waiting_ == 0 && backlog_bytes() == 0; }
  [[nodiscard]] bool congested() const noexcept override {
    return waiting_ >= kMaxWaitingQueries || unsent_.size() + unencrypted_.size() >= kMaxUnsentBytes;
  }

 private:
  bool ask(Bytes message, std::int32_t stream) override;
  [[nodiscard]] std::vector<std::uint8_t>& output() noexcept override { return tls_ ? unencrypted_ : unsent_; }
  void end_record() override;
  void count_bad_request() noexcept override { context_.status.count(Rejection::http); }

  void set_client(const Address& address);
  void take(Bytes received);
  void start_session();
  void take_proxy_header();
  void start_tls();
  [[nodiscard]] std::size_t backlog_bytes() const noexcept {
    return unsent_.size() + unencrypted_.size() + (session_ ? session_->held_bytes() : 0);
  }

  Context& context_;
  std::uint64_t id_;
  Fd socket_;
  Endpoint::Protocol protocol_;
  Client client_;
  std::optional<EvictionOrder::Place> place_;

  bool awaits_proxy_header_;
  std::vector<std::uint8_t> proxy_header_;
  std::optional<net::TlsChannel> tls_;
  std::unique_ptr<Session> session_;  // This is null until the layers below it are ready.

  std::vector<std::uint8_t> unread_;  // Once there is TLS, these bytes have been decrypted.
  std::vector<std::uint8_t> unencrypted_;
  std::vector<std::uint8_t> unsent_;
  std::size_t waiting_ = 0;  // This counts the queries that have no reply yet.
  // Only a reply resets this, so that a client cannot keep a connection open by trickling bytes.
  Seconds idle_ticks_ = 0;
  bool is_active_ = true;
  bool input_ended_ = false;
  bool is_broken_ = false;
};

}  // namespace larder::resolver
