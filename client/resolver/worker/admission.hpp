#pragma once

#include "client/resolver/worker/listener.hpp"
#include "client/resolver/worker/setup.hpp"
#include "client/resolver/worker/status.hpp"

namespace larder::resolver {

// Applies the deny list, the rate limits and cookies, before any work is done for a client.
class Admission {
 public:
  enum class Verdict {
    serve,
    drop,
    truncate,          // The client is over its limit, and may ask again over TCP.
    bad_cookie,        // The client may ask again with the cookie in the reply.
    refuse,            // The client is over its limit, and its address is not forged.
    malformed_cookie,  // RFC 7873 section 5.2.2 asks for FORMERR.
    cookie_only,       // The query has no question, and only fetches a cookie (RFC 7873 section 5.4).
  };

  Admission(const Setup& setup, WorkerStatus& status);

  // If this is false, judge() would serve every query, so the hit path need not call it.
  [[nodiscard]] bool is_on() const noexcept { return is_on_; }
  // Also sets the client's cookie.
  [[nodiscard]] Verdict judge(Client& client, const dns::Query& query, Bytes message);

  // These two count the rejection if they return false.
  [[nodiscard]] bool admits_address(const Address& client) const noexcept;
  [[nodiscard]] bool admits_handshake(const Address& client) const noexcept;

 private:
  const Setup& setup_;
  WorkerStatus& status_;
  std::optional<Cookies> cookies_;
  bool is_on_;
  FastRandom random_;
};

}  // namespace larder::resolver
