// The server's side of TLS. It works on buffers and touches no socket.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/common/net/endpoint.hpp"

struct ssl_ctx_st;
struct ssl_st;

namespace larder::net {

// A server's certificate and key, and the random keys of its session tickets. Processes that inherit one through fork()
// can resume each other's sessions.
class TlsIdentity {
 public:
  // Throws unless the files hold a certificate with any intermediates, and its key. They may be the same file.
  TlsIdentity(const std::string& certificate_file, const std::string& key_file);

  [[nodiscard]] ssl_ctx_st* get() const noexcept { return context_.get(); }

 private:
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

// The TLS state of one accepted connection. Each call appends to `wire` what must be sent to the client.
class TlsChannel {
 public:
  enum class Input { open, closed, failed };

  TlsChannel(const TlsIdentity& identity, Endpoint::Protocol protocol);

  // Takes bytes from the client, and appends what they decrypt to, if anything, to `plain`.
  [[nodiscard]] Input decrypt(Bytes received, std::vector<std::uint8_t>& plain, std::vector<std::uint8_t>& wire);
  // Returns false on a failure. Requires is_established().
  [[nodiscard]] bool encrypt(Bytes plain, std::vector<std::uint8_t>& wire);
  void close(std::vector<std::uint8_t>& wire);

  // This stays true once the first handshake is over.
  [[nodiscard]] bool is_established() const noexcept { return is_established_; }

 private:
  void take_output(std::vector<std::uint8_t>& wire);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  bool is_established_ = false;
};

}  // namespace larder::net
