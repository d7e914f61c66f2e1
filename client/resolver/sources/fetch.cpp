#include "client/resolver/sources/fetch.hpp"

#include <tuple>

#include "arena/support/daemon/log.hpp"

namespace larder::resolver {
namespace {

constexpr unsigned kMaxTriesPerUpstream = 3;  // RFC 9520 section 3.1.
constexpr std::ptrdiff_t kMaxAttempts = 64;   // Fallbacks and reconnections included.
constexpr unsigned kExploreOneIn = 64;
constexpr Milliseconds kMinTimeout(200);
constexpr Milliseconds kInitialTimeout(400);
constexpr Milliseconds kMaxTimeout(1000);
constexpr Milliseconds kTimeoutAfterNoise(100);
constexpr std::chrono::seconds kProbePause(10);

// How long to wait for an upstream before another is asked as well.
Clock::duration timeout_for(const Health& health) {
  if (health.latency().count() == 0) return kInitialTimeout;
  return std::clamp<Clock::duration>(4 * health.latency(), kMinTimeout, kMaxTimeout);
}

void log_down(const Upstream& upstream, std::string_view reason) {
  const bool is_tls = upstream.endpoint.protocol == Endpoint::Protocol::tls;
  program::log("upstream {} is down: {}; check that it runs at that address{}", upstream.text, reason,
               is_tls ? ", and that its certificate fits the #NAME and tls_ca_file" : "");
}

// A query whose response does not matter.
struct Probe final : Exchange {
  using Exchange::Exchange;
  void on_response(Bytes) override {}
  void on_lost(const std::string&, bool) override {}
};

}  // namespace

Fetch::Attempt::Attempt(Fetch& owner, const Path& via, Manner how, Clock::time_point now)
    : Exchange(owner.query_), fetch(owner), path(via), manner(how), sent_at(now) {
  if (!manner.edns) query_.has_edns = query_.dnssec_ok = false;
}

Fetch::Fetch(Lines& lines, const Route& route, const dns::Query& query, Owner& owner)
    : lines_(lines), route_(route), query_(query), owner_(owner), timer_(lines.loop(), [this] { on_timeout(); }) {}

void Fetch::start(Clock::time_point now) {
  deadline_ = now + kTimeLimit;
  advance(now);
}

// Makes the next try, or waits for those under way, or fails.
void Fetch::advance(Clock::time_point now) {
  while (const Path* path = choose(now)) {
    const auto last = std::ranges::find_if(attempts_, [&](const Attempt& attempt) { return &attempt.path == path; });
    if (ask(*path, last == attempts_.end() ? Manner{} : last->manner, now)) return;
  }
  if (worth_waiting(now)) return wait(kMaxTimeout, now);

  if (std::ranges::all_of(route_.paths, [&](const Path& path) { return now < path.loop->looping_until.get(); })) {
    error_ = {ede::kOther, "forwarding loop"};
  }
  end();
  if (fallback_ != dns::SubnetFallback::none) return owner_.on_subnet_rejected(fallback_);
  owner_.on_failure(error_, refusal_);
}

// The fastest healthy upstream that has been tried least. Now and then, another: that is how a recovery is noticed.
const Path* Fetch::choose(Clock::time_point now) const {
  static FastRandom random;
  if (now >= deadline_ || std::ranges::distance(attempts_) >= kMaxAttempts) return nullptr;
  const bool exploring = attempts_.empty() && scale_to(random.next(), kExploreOneIn) == 0;

  const Path* best = nullptr;
  std::tuple<unsigned, bool, std::int64_t> best_rank;
  for (const Path& path : route_.paths) {
    const std::optional<unsigned> tries = tries_if_usable(path, now);
    if (!tries) continue;
    Health& health = path.upstream->health[0];
    if (attempts_.empty() && health.is_down() && health.claim_trial(now)) return &path;
    const std::tuple rank(*tries, health.is_down(), exploring ? random.next() : health.latency().count());
    if (best != nullptr && rank >= best_rank) continue;
    best = &path;
    best_rank = rank;
  }
  return best;
}

std::optional<unsigned> Fetch::tries_if_usable(const Path& path, Clock::time_point now) const {
  if (now < path.loop->looping_until.get()) return std::nullopt;
  // One upstream's SERVFAIL should not have to wait for another that is down.
  if (!refusal_.empty() && path.upstream->health->is_down()) return std::nullopt;
  unsigned tries = 0;
  for (const Attempt& attempt : attempts_) {
    if (&attempt.path != &path || attempt.state == Attempt::State::replaced) continue;
    if (attempt.state >= Attempt::State::refused || ++tries == kMaxTriesPerUpstream) return std::nullopt;
  }
  return tries;
}

bool Fetch::worth_waiting(Clock::time_point now) const {
  const auto may_answer = [&](const Attempt& attempt) {
    return attempt.state == Attempt::State::waiting && now >= attempt.path.loop->looping_until.get() &&
           (refusal_.empty() || !attempt.health().is_down());
  };
  return now < deadline_ && std::ranges::any_of(attempts_, may_answer);
}

bool Fetch::ask(const Path& path, Manner manner, Clock::time_point now) {
  Attempt& attempt = attempts_.emplace_front(*this, path, manner, now);
  try {
    lines_.ask(*path.upstream, manner.stream, attempt, now);
  } catch (const Error& error) {
    give_up_on(attempt, error.what(), now);
    return false;
  }
  attempt.health().note_query();
  const bool has_spare = route_.paths.size() > 1 && std::ranges::any_of(route_.paths, [&](const Path& other) {
                           return tries_if_usable(other, now) == 0U && !other.upstream->health->is_down();
                         });
  wait(has_spare ? timeout_for(attempt.health()) : kMaxTimeout, now);
  return true;
}

void Fetch::ask_again(Attempt& attempt, Manner manner, Clock::time_point now) {
  attempt.state = Attempt::State::replaced;
  attempt.hang_up();
  if (std::ranges::distance(attempts_) >= kMaxAttempts || !ask(attempt.path, manner, now)) advance(now);
}

void Fetch::wait(Clock::duration patience, Clock::time_point now) {
  timer_.start(std::chrono::ceil<Microseconds>(std::clamp(deadline_ - now, Clock::duration(), patience)));
}

void Fetch::on_response(Attempt& attempt, Bytes response) {
  const Clock::time_point now = Clock::now();
  const Upstream& upstream = *attempt.path.upstream;
  if (attempt.health().note_response(attempt.sent_at, now)) program::log("upstream {} answers again", upstream.text);

  const std::uint16_t flags = dns::read16(&response[2]);
  const bool over_udp = upstream.endpoint.protocol == Endpoint::Protocol::udp && !attempt.manner.stream;
  if ((flags & dns::flag::kTruncated) != 0 && over_udp) {
    return ask_again(attempt, {.stream = true, .edns = attempt.manner.edns}, now);
  }
  const auto rcode = static_cast<dns::Rcode>(flags & dns::flag::kRcode);
  if (rcode != dns::Rcode::noerror && rcode != dns::Rcode::nxdomain && rcode != dns::Rcode::yxdomain) {
    return on_error_response(attempt, rcode, response, now);
  }

  if (owner_.on_answer(response)) {
    for (const Attempt& other : attempts_) {
      const bool failed = other.state == Attempt::State::refused || other.state == Attempt::State::spoiled;
      if (failed && &other.path != &attempt.path) other.health().note_unhelpful();
    }
    return end();
  }
  error_ = {ede::kInvalidData, "the upstream's response is malformed, or a referral"};
  if (std::exchange(attempt.state, Attempt::State::spoiled) == Attempt::State::waiting) wait(kTimeoutAfterNoise, now);
}

void Fetch::on_error_response(Attempt& attempt, dns::Rcode rcode, Bytes response, Clock::time_point now) {
  Manner manner = attempt.manner;
  const bool not_understood = rcode == dns::Rcode::formerr || rcode == dns::Rcode::notimp;
  if (query_.subnet) {
    // RFC 7871 section 7.3. The owner asks again without the subnet, since it can merge that query with others.
    if (rcode == dns::Rcode::refused) fallback_ = dns::SubnetFallback::refused;
    if (not_understood && fallback_ == dns::SubnetFallback::none) fallback_ = dns::SubnetFallback::unsupported;
  } else if (manner.edns && not_understood && dns::read16(&response[10]) == 0) {
    // A server that knows EDNS puts an OPT record in its FORMERR (RFC 6891 section 7).
    manner.edns = false;
    return ask_again(attempt, manner, now);
  }

  error_ = {ede::kOther, rcode == dns::Rcode::refused ? "the upstream refused" : "the upstream failed"};
  refusal_.assign(response.begin(), response.end());
  for (Attempt& same : attempts_) {
    if (&same.path != &attempt.path) continue;
    same.state = Attempt::State::refused;
    same.hang_up();
  }
  advance(now);
}

void Fetch::on_lost(Attempt& attempt, const std::string& reason, bool was_working) {
  const Clock::time_point now = Clock::now();
  // A server may close a connection at any time, even as a query is on its way (RFC 7766 section 6.2.4).
  if (was_working) return ask_again(attempt, attempt.manner, now);
  give_up_on(attempt, reason, now);
  advance(now);
}

void Fetch::give_up_on(Attempt& attempt, const std::string& reason, Clock::time_point now) {
  attempt.state = Attempt::State::lost;
  if (refusal_.empty()) error_ = {ede::kNetworkError, "cannot reach the upstream"};
  // One that has just answered over UDP is not down for want of TCP.
  if (!attempt.manner.stream && attempt.health().note_unreachable(now)) log_down(*attempt.path.upstream, reason);
}

void Fetch::on_timeout() {
  const Clock::time_point now = Clock::now();
  const Attempt& latest = attempts_.front();
  if (latest.state == Attempt::State::waiting) {
    if (now - latest.sent_at >= kMaxTimeout / 2) latest.line()->suspect(latest.sent_at);
    // However often it is retried, one slow name counts once against an upstream.
    const bool is_first = tries_if_usable(latest.path, now) == 1U;
    if (is_first && latest.health().note_timeout(latest.sent_at, now)) log_down(*latest.path.upstream, "no response");
    if (repeated_) probe_for_loop(latest.path, now);
  }
  advance(now);
}

// Asks below the zone, to learn if all its queries come back; and below the name, in case only some do.
void Fetch::probe_for_loop(const Path& path, Clock::time_point now) {
  if (!path.loop->next_probe.claim(now, kProbePause)) return;
  for (const Bytes name : {text_bytes(route_.zone), query_.name()}) {
    const std::optional<dns::Query> query = loop_probe(path, name);
    if (!query) continue;
    Probe probe(*query);
    try {
      lines_.ask(*path.upstream, false, probe, now);
    } catch (const Error&) {
      return;  // The next try meets the same fault, and reports it.
    }
  }
}

void Fetch::end() noexcept {
  timer_.stop();
  for (Attempt& attempt : attempts_) attempt.hang_up();
}

}  // namespace larder::resolver
