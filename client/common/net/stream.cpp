#include "client/common/net/stream.hpp"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "client/common/net/openssl_error.hpp"

namespace larder::net {
namespace {

// OpenSSL spoils a connection's session if that ends without a shutdown, as most do. So no connection has the kept one.
TlsSession copy_of(const SSL_SESSION* session) { return {SSL_SESSION_dup(session), SSL_SESSION_free}; }

int keep_session(SSL* ssl, SSL_SESSION* session) {
  if (auto* kept = static_cast<TlsSession*>(SSL_get_app_data(ssl))) *kept = copy_of(session);
  return 0;
}

SSL* start_tls(const TlsContext& context, const Endpoint& endpoint, TlsSession* session) {
  const program::Address& address = endpoint.address;
  const std::string& name = endpoint.tls_name;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl(SSL_new(context.get()), SSL_free);
  bool ready = ssl != nullptr;
  if (ready && name.empty()) {
    ready = X509_VERIFY_PARAM_set1_ip(SSL_get0_param(ssl.get()), address.ip().data(), address.ip().size()) == 1;
  } else if (ready) {
    ready = SSL_set1_host(ssl.get(), name.c_str()) == 1 && SSL_set_tlsext_host_name(ssl.get(), name.c_str()) == 1;
  }
  if (ready && endpoint.protocol == Endpoint::Protocol::https) {
    ready = SSL_set_alpn_protos(ssl.get(), text_bytes(kHttp2Alpn).data(), kHttp2Alpn.size()) == 0;
  }
  if (!ready) throw openssl_error("cannot start TLS", "check the server's name");
  SSL_set_hostflags(ssl.get(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  SSL_set_app_data(ssl.get(), session);
  if (session != nullptr && *session) SSL_set_session(ssl.get(), copy_of(session->get()).get());
  return ssl.release();
}

std::string why_ended(bufferevent* buffers, short events, int socket_error) {
  if (const SSL* ssl = bufferevent_openssl_get_ssl(buffers)) {
    if (const long result = SSL_get_verify_result(ssl); result != X509_V_OK) {
      return fmt::format("its certificate is not accepted: {}", X509_verify_cert_error_string(result));
    }
    while (const unsigned long code = bufferevent_get_openssl_error(buffers)) {
      if (ERR_GET_LIB(code) == ERR_LIB_SSL) return "TLS failed: " + openssl_text(code);
    }
  }
  return (events & BEV_EVENT_EOF) != 0 || socket_error == 0 ? "the connection was refused or closed"
                                                            : errno_text(socket_error);
}

}  // namespace

TlsContext::TlsContext(const std::string& ca_file) : context_(SSL_CTX_new(TLS_client_method()), SSL_CTX_free) {
  if (!context_) throw openssl_error("cannot start OpenSSL", "check its configuration");
  SSL_CTX_set_min_proto_version(get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_session_cache_mode(get(), SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
  SSL_CTX_sess_set_new_cb(get(), keep_session);
  if (ca_file.empty()) {
    if (SSL_CTX_set_default_verify_paths(get()) != 1) {
      throw openssl_error("cannot read the system's certificates", "name a file of certificates to trust");
    }
  } else if (SSL_CTX_load_verify_locations(get(), ca_file.c_str(), nullptr) != 1) {
    throw openssl_error(fmt::format("cannot read certificates from '{}'", ca_file), "name a readable PEM file");
  }
}

void TlsContext::present(const std::string& pem_file) {
  // Without this callback, OpenSSL would ask the terminal for an encrypted key's passphrase.
  SSL_CTX_set_default_passwd_cb(context_.get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(get(), pem_file.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(get(), pem_file.c_str(), SSL_FILETYPE_PEM) != 1) {
    throw openssl_error(fmt::format("cannot read a certificate and its key from '{}'", pem_file),
                        "put both in that file, as PEM with no passphrase");
  }
}

Stream::Stream(program::EventLoop& loop, const Endpoint& endpoint, const TlsContext* tls, Callbacks callbacks,
               TlsSession* session)
    : loop_(loop), callbacks_(std::move(callbacks)), session_(session), buffers_(nullptr, bufferevent_free) {
  const program::Address& address = endpoint.address;
  if (!endpoint.is_encrypted()) tls = nullptr;
  Fd socket(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) throw os_error("cannot open a socket");
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const program::Address peer = address.on_current_interface();
  if (::connect(socket.get(), peer.data(), peer.size()) != 0 && errno != EINPROGRESS) throw Error(errno_text());

  constexpr int kOptions = BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS;
  buffers_.reset(tls == nullptr
                     ? bufferevent_socket_new(loop.base(), socket.get(), kOptions)
                     : bufferevent_openssl_socket_new(loop.base(), socket.get(), start_tls(*tls, endpoint, session),
                                                      BUFFEREVENT_SSL_CONNECTING, kOptions));
  if (!buffers_) throw Error("out of memory");
  socket.release();

  const auto on_read = [](bufferevent*, void* self) {
    auto* stream = static_cast<Stream*>(self);
    stream->loop_.guard([&] { stream->read(); });
  };
  const auto on_event = [](bufferevent*, short events, void* self) {
    auto* stream = static_cast<Stream*>(self);
    stream->loop_.guard([&] { stream->on_event(events); });
  };
  bufferevent_setcb(buffers_.get(), on_read, nullptr, on_event, this);
  // Given no address, this only makes libevent report the end of the connect() above.
  if (tls == nullptr && callbacks_.on_connected) bufferevent_socket_connect(buffers_.get(), nullptr, 0);
  bufferevent_enable(buffers_.get(), EV_READ | EV_WRITE);
}

Stream::~Stream() {
  // A server that keeps sessions forgets one whose connection ends without notice.
  SSL* const ssl = bufferevent_openssl_get_ssl(buffers_.get());
  if (ssl == nullptr || session_ == nullptr || !is_connected_) return;
  SSL_shutdown(ssl);
  ERR_clear_error();
}

void Stream::write(Bytes bytes) noexcept { bufferevent_write(buffers_.get(), bytes.data(), bytes.size()); }

bool Stream::speaks_http2() const noexcept {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(bufferevent_openssl_get_ssl(buffers_.get()), &name, &size);
  return as_text({name, size}) == kHttp2Alpn.substr(1);
}

void Stream::read() {
  evbuffer* input = bufferevent_get_input(buffers_.get());
  const std::size_t size = evbuffer_get_length(input);
  evbuffer_drain(input, callbacks_.on_data({evbuffer_pullup(input, -1), size}));
  // A peer that leaves Nagle's algorithm on holds its next reply back until this one is acknowledged.
  const int on = 1;
  ::setsockopt(bufferevent_getfd(buffers_.get()), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

void Stream::on_event(short events) {
  if ((events & (BEV_EVENT_EOF | BEV_EVENT_ERROR)) != 0) return end(events);
  is_connected_ = true;
  if (callbacks_.on_connected) callbacks_.on_connected();
}

void Stream::end(short events) {
  const std::string reason = why_ended(buffers_.get(), events, errno);
  // The session may be why the handshake failed.
  if (!std::exchange(is_connected_, false) && session_ != nullptr) session_->reset();
  bufferevent_setcb(buffers_.get(), nullptr, nullptr, nullptr, nullptr);
  bufferevent_disable(buffers_.get(), EV_READ | EV_WRITE);
  std::exchange(callbacks_.on_end, nullptr)(reason);
}

}  // namespace larder::net
