// Outgoing TCP connections, with or without TLS. They know nothing of DNS.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "arena/support/daemon/address.hpp"
#include "arena/support/daemon/event_loop.hpp"

struct bufferevent;
struct ssl_ctx_st;

namespace larder::net {

// Whom TLS clients trust. It asks for TLS 1.2 or later, and a valid certificate.
class TlsContext {
 public:
  // Trusts the certificates in `ca_file`, or the system's if that is empty. Throws if there are none to read.
  explicit TlsContext(const std::string& ca_file);

  // For servers that ask who we are. The file holds a certificate, any intermediates, and the key. Throws if not.
  void present(const std::string& pem_file);

  [[nodiscard]] ssl_ctx_st* get() const noexcept { return context_.get(); }

 private:
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

class Stream {
 public:
  // Neither is called before the constructor returns. `on_end` may destroy the stream; `on_data` must not.
  struct Callbacks {
    std::function<std::size_t(Bytes)> on_data;       // Gets all that has come, and returns how much of it it used.
    std::function<void(const std::string&)> on_end;  // Gets the reason. Nothing follows it.
  };

  // With a context, the peer must prove that it is `tls_name`, or `address` if that is empty. Throws if there is no
  // socket to be had or no route.
  Stream(program::EventLoop& loop, const program::Address& address, const TlsContext* tls, const std::string& tls_name,
         Callbacks callbacks);

  // Queues the bytes. With TLS, none of them leave before the peer has been checked.
  void write(Bytes bytes) noexcept;

 private:
  void read();
  void end(short events);

  program::EventLoop& loop_;
  Callbacks callbacks_;
  std::unique_ptr<bufferevent, void (*)(bufferevent*)> buffers_;
};

}  // namespace larder::net
