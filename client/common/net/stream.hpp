// Makes outgoing TCP connections, with or without TLS, for DNS upstreams and for Valkey.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "arena/support/daemon/event_loop.hpp"
#include "client/common/net/endpoint.hpp"

struct bufferevent;
struct ssl_ctx_st;
struct ssl_session_st;

namespace larder::net {

// Holds the certificates that outgoing TLS connections trust. It requires TLS 1.2 or later and a valid certificate.
class TlsContext {
 public:
  // Trusts the certificates in `ca_file`, or the system's if that is empty. Throws if there are none to read.
  explicit TlsContext(const std::string& ca_file);

  // Sets the client certificate, for servers that require one. Throws unless the file holds a certificate, any
  // intermediates and the private key.
  void present(const std::string& pem_file);

  [[nodiscard]] ssl_ctx_st* get() const noexcept { return context_.get(); }

 private:
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

// The latest TLS session with one server, which the next connection resumes (RFC 8310 section 9). It starts empty.
using TlsSession = std::shared_ptr<ssl_session_st>;

// One buffered, non-blocking connection on an event loop.
class Stream {
 public:
  // No callback runs before the constructor returns. `on_end` may destroy the stream, but the others must not.
  struct Callbacks {
    std::function<std::size_t(Bytes)> on_data;  // This gets all unread input, and returns how many bytes it consumed.
    // This gets the reason that the connection ended. No callback follows it.
    std::function<void(const std::string&)> on_end;
    std::function<void()> on_connected;  // This is optional. With TLS, it follows the handshake.
  };

  // Starts to connect. An encrypted endpoint requires `tls`. Throws if no socket can be opened or there is no route.
  // `session` is null, or outlives the stream.
  Stream(program::EventLoop& loop, const Endpoint& endpoint, const TlsContext* tls, Callbacks callbacks,
         TlsSession* session = nullptr);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // Queues the bytes. With TLS, none is sent until the peer's certificate has been verified.
  void write(Bytes bytes) noexcept;
  // Returns whether the server has agreed to HTTP/2. Requires that the TLS handshake is over.
  [[nodiscard]] bool speaks_http2() const noexcept;

 private:
  void read();
  void on_event(short events);
  void end(short events);

  program::EventLoop& loop_;
  Callbacks callbacks_;
  TlsSession* session_;
  bool is_connected_ = false;
  std::unique_ptr<bufferevent, void (*)(bufferevent*)> buffers_;
};

}  // namespace larder::net
