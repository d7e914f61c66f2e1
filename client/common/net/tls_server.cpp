#include "client/common/net/tls_server.hpp"

#include <openssl/ssl.h>

#include "client/common/net/openssl_error.hpp"

namespace larder::net {
namespace {

// TLS 1.2 is limited to the suites that HTTP/2 allows (RFC 9113 section 9.2.2), which all have forward secrecy.
constexpr const char* kTls12Ciphers = "ECDHE+AESGCM:ECDHE+CHACHA20";

// A connection's application data points to the one protocol that its port serves.
int select_protocol(SSL* ssl, const unsigned char** chosen, unsigned char* chosen_size, const unsigned char* offered,
                    unsigned offered_size, void*) {
  const std::string_view& served = *static_cast<const std::string_view*>(SSL_get_app_data(ssl));
  if (SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, text_bytes(served).data(),
                            static_cast<unsigned>(served.size()), offered, offered_size) == OPENSSL_NPN_NEGOTIATED) {
    return SSL_TLSEXT_ERR_OK;
  }
  // DNS over TLS is older than its name, and some of its clients offer others.
  return served == kHttp2Alpn ? SSL_TLSEXT_ERR_ALERT_FATAL : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

TlsIdentity::TlsIdentity(const std::string& certificate_file, const std::string& key_file)
    : context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {
  if (!context_ || SSL_CTX_set_cipher_list(get(), kTls12Ciphers) != 1)
    throw openssl_error("cannot start OpenSSL", "check its configuration");
  SSL_CTX_set_min_proto_version(get(), TLS1_2_VERSION);
  SSL_CTX_set_options(get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(get(), 1);
  SSL_CTX_set_session_cache_mode(get(), SSL_SESS_CACHE_OFF);  // Such a cache would be private to one process.
  SSL_CTX_set_alpn_select_cb(get(), select_protocol, nullptr);
  // Without this callback, OpenSSL would ask the terminal for an encrypted key's passphrase.
  SSL_CTX_set_default_passwd_cb(get(), [](char*, int, int, void*) { return 0; });

  if (SSL_CTX_use_certificate_chain_file(get(), certificate_file.c_str()) != 1) {
    throw openssl_error(fmt::format("cannot read a certificate from '{}'", certificate_file),
                        "name a readable PEM file, with the server's own certificate first");
  }
  if (SSL_CTX_use_PrivateKey_file(get(), key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(get()) != 1) {
    throw openssl_error(fmt::format("cannot use the key in '{}'", key_file),
                        "set tls_key_file to the certificate's own key, as PEM with no passphrase");
  }
}

TlsChannel::TlsChannel(const TlsIdentity& identity, Endpoint::Protocol protocol)
    : ssl_(SSL_new(identity.get()), SSL_free) {
  if (!ssl_) throw std::bad_alloc();
  SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (SSL_get_rbio(ssl_.get()) == nullptr || SSL_get_wbio(ssl_.get()) == nullptr) throw std::bad_alloc();
  const std::string_view* const served = protocol == Endpoint::Protocol::https ? &kHttp2Alpn : &kDnsOverTlsAlpn;
  SSL_set_app_data(ssl_.get(), const_cast<std::string_view*>(served));
  SSL_set_accept_state(ssl_.get());
}

TlsChannel::Input TlsChannel::decrypt(Bytes received, std::vector<std::uint8_t>& plain,
                                      std::vector<std::uint8_t>& wire) {
  BIO* const input = SSL_get_rbio(ssl_.get());
  BIO_write(input, received.data(), static_cast<int>(received.size()));
  std::array<std::uint8_t, SSL3_RT_MAX_PLAIN_LENGTH> record;
  int error = SSL_ERROR_NONE;
  while (error == SSL_ERROR_NONE && (BIO_ctrl_pending(input) != 0 || SSL_has_pending(ssl_.get()) != 0)) {
    const int size = SSL_read(ssl_.get(), record.data(), record.size());
    if (size > 0) plain.insert(plain.end(), record.begin(), record.begin() + size);
    error = SSL_get_error(ssl_.get(), size);
    is_established_ = is_established_ || SSL_is_init_finished(ssl_.get()) != 0;
  }
  take_output(wire);
  if (error == SSL_ERROR_NONE || error == SSL_ERROR_WANT_READ) return Input::open;
  ERR_clear_error();  // An error that is left in the queue would be blamed on another connection.
  return error == SSL_ERROR_ZERO_RETURN && is_established_ ? Input::closed : Input::failed;
}

bool TlsChannel::encrypt(Bytes plain, std::vector<std::uint8_t>& wire) {
  // A memory BIO keeps the largest size that it has had, so it gets one record at a time.
  for (std::size_t done = 0; done < plain.size(); take_output(wire)) {
    const std::size_t size = std::min<std::size_t>(plain.size() - done, SSL3_RT_MAX_PLAIN_LENGTH);
    if (SSL_write(ssl_.get(), &plain[done], static_cast<int>(size)) <= 0) {
      ERR_clear_error();
      return false;
    }
    done += size;
  }
  return true;
}

void TlsChannel::close(std::vector<std::uint8_t>& wire) {
  if (is_established_ && SSL_shutdown(ssl_.get()) < 0) ERR_clear_error();
  take_output(wire);
}

void TlsChannel::take_output(std::vector<std::uint8_t>& wire) {
  BIO* const output = SSL_get_wbio(ssl_.get());
  const std::size_t size = BIO_ctrl_pending(output);
  if (size == 0) return;
  wire.resize(wire.size() + size);
  BIO_read(output, &wire[wire.size() - size], static_cast<int>(size));
}

}  // namespace larder::net
