#include "client/resolver/worker/cookies.hpp"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "arena/support/base/text_file.hpp"
#include "client/common/net/openssl_error.hpp"
#include "client/resolver/config/word_lines.hpp"
#include "client/resolver/message_records.hpp"

namespace larder::resolver {
namespace {

constexpr std::uint16_t kCookieOption = 10;
constexpr std::size_t kClientPartBytes = 8;
constexpr std::size_t kMinServerPartBytes = 8;
constexpr std::size_t kMaxServerPartBytes = 32;
// The server's part is a version, three reserved bytes, a time and a hash.
constexpr std::uint32_t kVersionAndReserved = 0x01000000;
constexpr std::size_t kTimeAt = 12;
constexpr std::size_t kHashAt = 16;
// These ages are in seconds, and from RFC 9018 section 4.3.
constexpr std::int32_t kLeastAge = -300;
constexpr std::int32_t kRenewalAge = 1800;
constexpr std::int32_t kMostAge = 3600;
constexpr std::size_t kMaxSecrets = 4;

CookieSecret secret_of_this_boot() {
  const BootId boot = current_boot_id();
  if (boot == kUnknownBoot) throw Error("cookies need a secret, and there is no boot ID; set cookie_secret_file");
  const std::string text = "larder-resolver cookie secret " + std::string(as_text(boot));
  std::array<std::uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(text_bytes(text).data(), text.size(), digest.data());
  return load_unaligned<CookieSecret>(digest.data());
}

}  // namespace

std::vector<CookieSecret> read_cookie_secrets(const std::string& path) {
  if (path.empty()) return {secret_of_this_boot()};
  std::vector<CookieSecret> secrets;
  for_each_line(read_text_file(path, 4 * kKiB), [&](std::size_t line, Words words) {
    CookieSecret& secret = secrets.emplace_back();
    std::size_t size = 0;
    OPENSSL_hexstr2buf_ex(secret.data(), secret.size(), &size, std::string(words.front()).c_str(), 0);
    ERR_clear_error();
    if (words.size() == 1 && words.front().size() == 2 * size && size == secret.size()) return;
    throw Error(fmt::format("{}:{}: a secret is 32 hexadecimal digits; `openssl rand -hex 16` makes one", path, line));
  });
  if (!secrets.empty() && secrets.size() <= kMaxSecrets) return secrets;
  throw Error(fmt::format("{}: it has {} secrets; give 1 to {}, one on a line", path, secrets.size(), kMaxSecrets));
}

Cookies::Cookies(std::vector<CookieSecret> secrets)
    : secrets_(std::move(secrets)), siphash_(nullptr, EVP_MAC_CTX_free) {
  const std::unique_ptr<EVP_MAC, void (*)(EVP_MAC*)> mac(EVP_MAC_fetch(nullptr, "SIPHASH", nullptr), EVP_MAC_free);
  if (mac) siphash_.reset(EVP_MAC_CTX_new(mac.get()));
  std::size_t size = sizeof(Cookie) - kHashAt;
  const std::array parameters{OSSL_PARAM_construct_size_t(OSSL_MAC_PARAM_SIZE, &size), OSSL_PARAM_construct_end()};
  if (!siphash_ || EVP_MAC_CTX_set_params(siphash_.get(), parameters.data()) != 1)
    throw net::openssl_error("cookies need OpenSSL's SipHash", "check its configuration");
}

Cookie Cookies::sign(Cookie cookie, const CookieSecret& secret, const Address& client) const {
  if (EVP_MAC_init(siphash_.get(), secret.data(), secret.size(), nullptr) != 1 ||
      EVP_MAC_update(siphash_.get(), cookie.data(), kHashAt) != 1 ||
      EVP_MAC_update(siphash_.get(), client.ip().data(), client.ip().size()) != 1 ||
      EVP_MAC_final(siphash_.get(), &cookie[kHashAt], nullptr, cookie.size() - kHashAt) != 1) {
    throw net::openssl_error("cannot make a cookie", "check OpenSSL's configuration");
  }
  return cookie;
}

Cookies::Checked Cookies::check(Bytes query, const Address& client, std::uint32_t now) const {
  using enum Checked::State;
  std::optional<Bytes> sent;
  if (const std::optional<RecordPlace> opt = find_opt(query)) {
    dns::for_each_option(query.subspan(opt->data, opt->end - opt->data), [&](std::uint16_t code, Bytes data) {
      if (code == kCookieOption && !sent) sent = data;
    });
  }
  if (!sent) return {absent};
  const std::size_t server_bytes = sent->size() - kClientPartBytes;
  if (server_bytes != 0 && (server_bytes < kMinServerPartBytes || server_bytes > kMaxServerPartBytes))
    return {malformed};

  Checked::State state = server_bytes == 0 ? client_only : invalid;
  // The reserved bytes count as they are (RFC 9018 section 4.2).
  const bool is_our_form = sent->size() == sizeof(Cookie) && (*sent)[kClientPartBytes] == kVersionAndReserved >> 24;
  const std::uint32_t made_at = is_our_form ? dns::read32(&(*sent)[kTimeAt]) : now - kMostAge - 1;
  if (const auto age = static_cast<std::int32_t>(now - made_at); age >= kLeastAge && age <= kMostAge) {
    for (const CookieSecret& secret : secrets_) {
      const Cookie expected = sign(load_unaligned<Cookie>(sent->data()), secret, client);
      if (CRYPTO_memcmp(expected.data(), sent->data(), expected.size()) != 0) continue;
      if (&secret == &secrets_.front() && age < kRenewalAge) return {valid, expected};
      state = valid;
    }
  }
  Cookie fresh{};
  dns::write32(dns::write32(copy_bytes(fresh.data(), sent->first(kClientPartBytes)), kVersionAndReserved), now);
  return {state, sign(fresh, secrets_.front(), client)};
}

std::size_t add_cookie(MutableBytes buffer, std::size_t size, const Cookie& cookie, std::size_t limit) noexcept {
  if (size + kOptionHeaderBytes + cookie.size() > std::min(limit, buffer.size())) size = truncate(buffer.first(size));
  const std::size_t new_size = add_option(buffer, size, kCookieOption, cookie.size());
  if (new_size != size) copy_bytes(&buffer[new_size - cookie.size()], cookie);
  return new_size;
}

}  // namespace larder::resolver
