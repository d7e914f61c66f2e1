#include "client/resolver/worker/admission.hpp"

#include <ctime>

namespace larder::resolver {

Admission::Admission(const Setup& setup, WorkerStatus& status)
    : setup_(setup),
      status_(status),
      is_on_(setup.config.cookies || !setup.config.deny.empty() || setup.unproven_queries.is_on()) {
  if (setup.config.cookies) cookies_.emplace(setup.cookie_secrets);
}

Admission::Verdict Admission::judge(Client& client, const dns::Query& query, Bytes message) {
  using enum Cookies::Checked::State;
  if (!admits_address(client.address)) return Verdict::drop;
  const bool is_udp = client.size_limit == dns::Transport::udp;
  Cookies::Checked cookie;
  if (cookies_ && query.has_edns)
    cookie = cookies_->check(message, client.address, static_cast<std::uint32_t>(std::time(nullptr)));
  client.cookie = cookie.reply;

  // Forged queries must not use up the allowance of the address's real owner, so proven ones have their own.
  const RateLimiter& limiter = !is_udp || cookie.state == valid ? setup_.proven_queries : setup_.unproven_queries;
  if (limiter.is_on() && !limiter.admits(client.address, Clock::now())) {
    status_.count(Rejection::rate_limit);
    if (!is_udp) return Verdict::refuse;
    // A fixed pattern would starve a client whose retries fall into step with it.
    if (scale_to(random_.next(), 2) == 0) return Verdict::drop;
    return cookie.state == client_only || cookie.state == invalid ? Verdict::bad_cookie : Verdict::truncate;
  }

  if (cookie.state == malformed) return Verdict::malformed_cookie;
  const bool only_fetches = cookie.reply && dns::read16(&message[4]) == 0 && (query.flags & dns::flag::kOpcode) == 0;
  if (!only_fetches || !setup_.config.allow.contains(client.address)) return Verdict::serve;
  return cookie.state == invalid ? Verdict::bad_cookie : Verdict::cookie_only;
}

bool Admission::admits_address(const Address& client) const noexcept {
  if (!setup_.config.deny.contains(client)) return true;
  status_.count(Rejection::denied);
  return false;
}

bool Admission::admits_handshake(const Address& client) const noexcept {
  if (setup_.handshakes.admits(client, Clock::now())) return true;
  status_.count(Rejection::handshake);
  return false;
}

}  // namespace larder::resolver
