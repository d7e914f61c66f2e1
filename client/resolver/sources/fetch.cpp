#include "client/resolver/sources/fetch.hpp"

#include <tuple>

#include "arena/support/daemon/log.hpp"

namespace larder::resolver {
namespace {

constexpr unsigned kMaxTriesPerUpstream = 3;  // RFC 9520 section 3.1 sets this limit.
constexpr std::ptrdiff_t kMaxAttempts = 64;   // This includes fallbacks and reconnections.
constexpr unsigned kExploreOneIn = 64;
constexpr Milliseconds kMinTimeout(200);
constexpr Milliseconds kInitialTimeout(400);
constexpr Milliseconds kMaxTimeout(1000);
constexpr Milliseconds kTimeoutAfterInvalid(100);
constexpr std::chrono::seconds kProbeInterval(10);

// Returns how long to wait for an upstream before another is asked as well.
Clock::duration timeout_for(const UpstreamHealth& health) {
  if (health.latency().count() == 0) return kInitialTimeout;
  return std::clamp<Clock::duration>(4 * health.latency(), kMinTimeout, kMaxTimeout);
}

void log_down(const Upstream& upstream, std::string_view reason) {
  const bool is_tls = upstream.endpoint.protocol == Endpoint::Protocol::tls;
  program::log("upstream {} is down: {}; check that it runs at that address{}", upstream.text, reason,
               is_tls ? ", and that its certificate fits the #NAME and tls_ca_file" : "");
}

// A loop probe. Only its return to our own listener matters, so its response is ignored.
struct Probe final : Exchange {
  using Exchange::Exchange;
  void on_response(Bytes) override {}
  void on_lost(const std::string&, bool) override {}
};

}  // namespace

Fetch::Attempt::Attempt(Fetch& owner, const RouteTarget& to, AttemptOptions how, Clock::time_point now)
    : Exchange(owner.query_), fetch(owner), target(to), options(how), sent_at(now) {
  if (!options.edns) query_.has_edns = query_.dnssec_ok = false;
}

Fetch::Fetch(Scheduler& scheduler, QuerySender& sender, const Route& route, const dns::Query& query, Owner& owner)
    : scheduler_(scheduler),
      sender_(sender),
      route_(route),
      query_(query),
      owner_(owner),
      timer_(scheduler.make_timer([this] { on_timeout(); })) {}

void Fetch::start() {
  if (route_.targets.empty()) return owner_.on_failure({ede::kNoReachableAuthority, "no upstream is known"}, {});
  const Clock::time_point now = scheduler_.now();
  deadline_ = now + kTimeLimit;
  advance(now);
}

// Makes the next attempt. If none is left, waits for those under way, or else fails.
void Fetch::advance(Clock::time_point now) {
  while (const RouteTarget* target = choose(now)) {
    const auto last =
        std::ranges::find_if(attempts_, [&](const Attempt& attempt) { return &attempt.target == target; });
    if (ask(*target, last == attempts_.end() ? AttemptOptions{} : last->options, now)) return;
  }
  if (worth_waiting(now)) return wait(kMaxTimeout, now);

  if (std::ranges::all_of(route_.targets,
                          [&](const RouteTarget& target) { return now < target.loop->looping_until.get(); })) {
    error_ = {ede::kOther, "forwarding loop"};
  }
  cancel();
  if (fallback_ != dns::SubnetFallback::none) return owner_.on_subnet_rejected(fallback_);
  owner_.on_failure(error_, error_response_);
}

// Returns the upstream that has been tried least, preferring a healthy one and then the fastest. Now and then it picks
// another, so that a recovery is noticed. Returns null if no attempt is left.
const RouteTarget* Fetch::choose(Clock::time_point now) const {
  static FastRandom random;
  if (now >= deadline_ || std::ranges::distance(attempts_) >= kMaxAttempts) return nullptr;
  const bool exploring = attempts_.empty() && scale_to(random.next(), kExploreOneIn) == 0;

  const RouteTarget* best = nullptr;
  std::tuple<unsigned, bool, std::int64_t> best_rank;
  for (const RouteTarget& target : route_.targets) {
    const std::optional<unsigned> tries = tries_if_usable(target, now);
    if (!tries) continue;
    UpstreamHealth& health = target.upstream->health[0];
    if (attempts_.empty() && health.is_down() && health.claim_trial(now)) return &target;
    const auto cost = route_.in_order ? 0 : exploring ? random.next() : health.latency().count();
    const std::tuple rank(*tries, health.is_down(), cost);
    if (best != nullptr && rank >= best_rank) continue;
    best = &target;
    best_rank = rank;
  }
  return best;
}

// Returns how often this fetch has tried the upstream, or nothing if it may not try it again.
std::optional<unsigned> Fetch::tries_if_usable(const RouteTarget& target, Clock::time_point now) const {
  if (now < target.loop->looping_until.get()) return std::nullopt;
  // Once an upstream has given an error, the client is not kept waiting for another that is down.
  if (!error_response_.empty() && target.upstream->health->is_down()) return std::nullopt;
  unsigned tries = 0;
  for (const Attempt& attempt : attempts_) {
    if (&attempt.target != &target || attempt.state == Attempt::State::replaced) continue;
    if (attempt.state >= Attempt::State::refused || ++tries == kMaxTriesPerUpstream) return std::nullopt;
  }
  return tries;
}

bool Fetch::worth_waiting(Clock::time_point now) const {
  const auto may_answer = [&](const Attempt& attempt) {
    return attempt.state == Attempt::State::waiting && now >= attempt.target.loop->looping_until.get() &&
           (error_response_.empty() || !attempt.health().is_down());
  };
  return now < deadline_ && std::ranges::any_of(attempts_, may_answer);
}

bool Fetch::ask(const RouteTarget& target, AttemptOptions options, Clock::time_point now) {
  Attempt& attempt = attempts_.emplace_front(*this, target, options, now);
  try {
    sender_.ask(*target.upstream, options.stream, attempt, now);
  } catch (const Error& error) {
    mark_unreachable(attempt, error.what(), now);
    return false;
  }
  attempt.health().record_query();
  const bool has_alternative =
      route_.targets.size() > 1 && std::ranges::any_of(route_.targets, [&](const RouteTarget& other) {
        return tries_if_usable(other, now) == 0U && !other.upstream->health->is_down();
      });
  wait(has_alternative ? timeout_for(attempt.health()) : kMaxTimeout, now);
  return true;
}

void Fetch::ask_again(Attempt& attempt, AttemptOptions options, Clock::time_point now) {
  attempt.state = Attempt::State::replaced;
  attempt.cancel();
  if (std::ranges::distance(attempts_) >= kMaxAttempts || !ask(attempt.target, options, now)) advance(now);
}

void Fetch::wait(Clock::duration timeout, Clock::time_point now) {
  timer_->start(std::chrono::ceil<Microseconds>(std::clamp(deadline_ - now, Clock::duration(), timeout)));
}

void Fetch::on_response(Attempt& attempt, Bytes response) {
  const Clock::time_point now = scheduler_.now();
  const Upstream& upstream = *attempt.target.upstream;
  if (attempt.health().record_response(attempt.sent_at, now)) program::log("upstream {} answers again", upstream.text);

  const std::uint16_t flags = dns::read16(&response[2]);
  const bool over_udp = upstream.endpoint.protocol == Endpoint::Protocol::udp && !attempt.options.stream;
  if ((flags & dns::flag::kTruncated) != 0 && over_udp) {
    return ask_again(attempt, {.stream = true, .edns = attempt.options.edns}, now);
  }
  const auto rcode = static_cast<dns::Rcode>(flags & dns::flag::kRcode);
  if (rcode != dns::Rcode::noerror && rcode != dns::Rcode::nxdomain && rcode != dns::Rcode::yxdomain) {
    return on_error_response(attempt, rcode, response, now);
  }

  if (owner_.on_answer(response)) {
    for (const Attempt& other : attempts_) {
      const bool failed = other.state == Attempt::State::refused || other.state == Attempt::State::invalid;
      if (failed && &other.target != &attempt.target) other.health().record_needless_error();
    }
    return cancel();
  }
  error_ = {ede::kInvalidData, "the upstream's response is malformed, or a referral"};
  if (std::exchange(attempt.state, Attempt::State::invalid) == Attempt::State::waiting) wait(kTimeoutAfterInvalid, now);
}

void Fetch::on_error_response(Attempt& attempt, dns::Rcode rcode, Bytes response, Clock::time_point now) {
  AttemptOptions options = attempt.options;
  const bool not_understood = rcode == dns::Rcode::formerr || rcode == dns::Rcode::notimp;
  if (query_.subnet) {
    // The owner asks again without the subnet (RFC 7871 section 7.3), since it can merge that query with others.
    if (rcode == dns::Rcode::refused) fallback_ = dns::SubnetFallback::refused;
    if (not_understood && fallback_ == dns::SubnetFallback::none) fallback_ = dns::SubnetFallback::unsupported;
  } else if (options.edns && not_understood && dns::read16(&response[10]) == 0) {
    // A server that knows EDNS puts an OPT record in its FORMERR (RFC 6891 section 7).
    options.edns = false;
    return ask_again(attempt, options, now);
  }

  error_ = {ede::kOther, rcode == dns::Rcode::refused ? "the upstream refused" : "the upstream failed"};
  error_response_.assign(response.begin(), response.end());
  for (Attempt& same : attempts_) {
    if (&same.target != &attempt.target) continue;
    same.state = Attempt::State::refused;
    same.cancel();
  }
  advance(now);
}

void Fetch::on_lost(Attempt& attempt, const std::string& reason, bool was_working) {
  const Clock::time_point now = scheduler_.now();
  // A server may close a connection at any time, even as a query is on its way (RFC 7766 section 6.2.4).
  if (was_working) return ask_again(attempt, attempt.options, now);
  mark_unreachable(attempt, reason, now);
  advance(now);
}

void Fetch::mark_unreachable(Attempt& attempt, const std::string& reason, Clock::time_point now) {
  attempt.state = Attempt::State::lost;
  if (error_response_.empty()) error_ = {ede::kNetworkError, "cannot reach the upstream"};
  // A fallback to TCP follows a response over UDP, so its failure does not mean that the upstream is down.
  if (!attempt.options.stream && attempt.health().record_unreachable(now)) log_down(*attempt.target.upstream, reason);
}

void Fetch::on_timeout() {
  const Clock::time_point now = scheduler_.now();
  const Attempt& latest = attempts_.front();
  if (latest.state == Attempt::State::waiting) {
    if (now - latest.sent_at >= kMaxTimeout / 2) latest.connection()->retire_if_silent_since(latest.sent_at);
    // However often it is retried, one slow name counts once against an upstream.
    const bool is_first = tries_if_usable(latest.target, now) == 1U;
    if (is_first && latest.health().record_timeout(latest.sent_at, now))
      log_down(*latest.target.upstream, "no response");
    if (owner_.was_repeated()) probe_for_loop(latest.target, now);
  }
  advance(now);
}

// Sends one probe below the zone, to learn if all its queries come back, and one below the name, in case only some do.
void Fetch::probe_for_loop(const RouteTarget& target, Clock::time_point now) {
  if (!target.loop->next_probe.claim(now, kProbeInterval)) return;
  for (const Bytes name : {text_bytes(route_.zone), query_.name()}) {
    const std::optional<dns::Query> query = loop_probe(target, name);
    if (!query) continue;
    Probe probe(*query);
    try {
      sender_.ask(*target.upstream, false, probe, now);
    } catch (const Error&) {
      return;  // The next try meets the same fault, and reports it.
    }
  }
}

void Fetch::cancel() noexcept {
  timer_->stop();
  for (Attempt& attempt : attempts_) attempt.cancel();
}

}  // namespace larder::resolver
