// A DNS cookie (RFC 7873) lets a client prove that it receives what is sent to its address. The server's part has the
// form of RFC 9018, so other servers with the same secret accept it too.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "client/resolver/config/networks.hpp"

struct evp_mac_ctx_st;

namespace larder::resolver {

using CookieSecret = std::array<std::uint8_t, 16>;
// This is the data of a reply's option: the client's 8 bytes, and then the server's 16.
using Cookie = std::array<std::uint8_t, 24>;

// Returns the secrets in a file, or with no path, one that lasts until the host reboots. Throws if the file is bad.
[[nodiscard]] std::vector<CookieSecret> read_cookie_secrets(const std::string& path);

class Cookies {
 public:
  struct Checked {
    enum class State { absent, malformed, client_only, invalid, valid };
    State state = State::absent;
    std::optional<Cookie> reply;
  };

  // The first secret makes cookies, and each one verifies them. Requires at least one.
  explicit Cookies(std::vector<CookieSecret> secrets);

  // `now` is in seconds since 1970.
  [[nodiscard]] Checked check(Bytes query, const Address& client, std::uint32_t now) const;

 private:
  // Returns the cookie with its hash set.
  [[nodiscard]] Cookie sign(Cookie cookie, const CookieSecret& secret, const Address& client) const;

  std::vector<CookieSecret> secrets_;
  std::unique_ptr<evp_mac_ctx_st, void (*)(evp_mac_ctx_st*)> siphash_;
};

// Adds the option to the reply that fills `size` bytes of `buffer`, and returns its new size. A reply that would grow
// past `limit` is truncated first.
[[nodiscard]] std::size_t add_cookie(MutableBytes buffer, std::size_t size, const Cookie& cookie,
                                     std::size_t limit) noexcept;

}  // namespace larder::resolver
