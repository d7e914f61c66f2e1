#include "client/resolver/sources/fetch.hpp"

#include <tuple>

#include "arena/support/base/error.hpp"

namespace larder::resolver {
namespace {

constexpr unsigned kMaxTriesOverUdp = 3;     // RFC 9520 section 3.1 sets this limit for each transport.
constexpr unsigned kMaxTriesOverStream = 2;  // A stream loses nothing, but its connection may be dead.
constexpr unsigned kTriesInOrder = 2;        // One lost datagram must not send a name to the next upstream.
constexpr unsigned kMaxLostConnections = 3;
constexpr std::ptrdiff_t kMaxAttempts = 64;  // This includes fallbacks and reconnections.
constexpr unsigned kExploreOneIn = 64;

// A slow name looks like a lost query, so only an upstream that has lost queries is asked again as soon as its measured
// timeout has passed. These are the least waits, by what comes next.
constexpr Milliseconds kMinTimeoutIfLossy(50);
constexpr Milliseconds kMinTimeoutBeforeFailover(200);
constexpr Milliseconds kTimeoutIfUnmeasured(400);
constexpr Milliseconds kLongTimeout(1000);
constexpr Milliseconds kTimeoutAfterInvalid(100);
constexpr std::chrono::seconds kLoopProbeInterval(10);

// A loop probe. Only its return to our own listener matters, so its response is ignored.
struct LoopProbe final : Exchange {
  using Exchange::Exchange;
  void on_response(Bytes) override {}
  void on_lost(const std::string&, Loss) override {}
};

}  // namespace

Fetch::Attempt::Attempt(Fetch& owner, const RouteTarget& to, AttemptOptions how, bool is_retry, Clock::time_point now)
    : Exchange(owner.query_, is_retry), fetch(owner), target(to), options(how), sent_at(now) {
  if (!options.edns) query_.has_edns = query_.dnssec_ok = false;
}

Fetch::Fetch(Scheduler& scheduler, QuerySender& sender, HealthChecker& checker, const Route& route,
             const dns::Query& query, Owner& owner)
    : scheduler_(scheduler),
      sender_(sender),
      checker_(checker),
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
    AttemptOptions options = last == attempts_.end() ? AttemptOptions{} : last->options;
    options.stream |= tries_of(*target) == kMaxTriesOverUdp;
    if (ask(*target, options, now)) return;
  }
  if (worth_waiting(now)) return wait(kLongTimeout, now);

  if (std::ranges::all_of(route_.targets,
                          [&](const RouteTarget& target) { return now < target.loop->looping_until.get(); })) {
    error_ = {ede::kOther, "forwarding loop"};
  }
  cancel();
  if (fallback_ != dns::SubnetFallback::none) return owner_.on_subnet_rejected(fallback_);
  owner_.on_failure(error_, error_response_);
}

// Returns the upstream that has been tried least, preferring a healthy one, and then the first or the fastest. Now and
// then it picks another than the fastest, so that the figures stay fresh. Returns null if no attempt is left.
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
    if (attempts_.empty() && health.is_down()) {
      checker_.watch(*target.upstream, route_, now);  // The worker that was watching it may have been replaced.
      if (health.claim_trial(now)) return &target;
    }
    decltype(best_rank) rank(*tries, health.is_down(), exploring ? random.next() : health.latency().count());
    if (route_.in_order) rank = {health.is_down() ? *tries : *tries / kTriesInOrder, health.is_down(), 0};
    if (best != nullptr && rank >= best_rank) continue;
    best = &target;
    best_rank = rank;
  }
  return best;
}

unsigned Fetch::tries_of(const RouteTarget& target) const {
  return static_cast<unsigned>(std::ranges::count_if(attempts_, [&](const Attempt& attempt) {
    return &attempt.target == &target && attempt.state != Attempt::State::replaced;
  }));
}

// Returns how often this fetch has tried the upstream, or nothing if it may not try it again.
std::optional<unsigned> Fetch::tries_if_usable(const RouteTarget& target, Clock::time_point now) const {
  const UpstreamHealth& health = target.upstream->health[0];
  if (now < target.loop->looping_until.get()) return std::nullopt;
  // Once an upstream has given an error, the client is not kept waiting for another that is down.
  if (!error_response_.empty() && health.is_down()) return std::nullopt;
  const auto is_final = [&](const Attempt& attempt) {
    return &attempt.target == &target && attempt.state >= Attempt::State::refused;
  };
  if (std::ranges::any_of(attempts_, is_final)) return std::nullopt;

  // A lossy upstream may lose every datagram, so it gets a last try over TCP.
  const bool is_udp = target.upstream->endpoint.protocol == Endpoint::Protocol::udp;
  const unsigned limit = is_udp ? kMaxTriesOverUdp + (health.is_lossy(now) ? 1 : 0) : kMaxTriesOverStream;
  const unsigned tries = tries_of(target);
  return tries < limit ? std::optional(tries) : std::nullopt;
}

bool Fetch::has_untried_upstream(Clock::time_point now) const {
  return route_.targets.size() > 1 && std::ranges::any_of(route_.targets, [&](const RouteTarget& target) {
           return tries_if_usable(target, now) == 0U && !target.upstream->health->is_down();
         });
}

// Returns how long to wait for the attempt that was just made, before making the next.
Clock::duration Fetch::timeout_for(const Attempt& attempt, Clock::time_point now) const {
  const Microseconds measured = attempt.health().timeout();
  const bool is_lossy = !attempt.is_stream() && attempt.health().is_lossy(now);
  const bool may_fail_over = has_untried_upstream(now);
  if (may_fail_over && !route_.in_order) {
    if (measured.count() == 0) return kTimeoutIfUnmeasured;
    return std::clamp<Microseconds>(measured, is_lossy ? kMinTimeoutIfLossy : kMinTimeoutBeforeFailover, kLongTimeout);
  }

  // However fast the retries are, an upstream gets a second before the next in order is asked, or before TCP is tried.
  Clock::duration rest_of_second{};
  for (const Attempt& each : attempts_) {
    if (&each.target == &attempt.target) rest_of_second = each.sent_at + kLongTimeout - now;
  }
  const unsigned tries = tries_of(attempt.target);
  if (may_fail_over && tries >= kTriesInOrder) return rest_of_second;
  if (!is_lossy) return std::max<Microseconds>(measured, may_fail_over ? kLongTimeout / kTriesInOrder : kLongTimeout);
  const Clock::duration timeout = std::max<Microseconds>(measured, kMinTimeoutIfLossy) * tries;
  return tries < kMaxTriesOverUdp ? timeout : std::max(timeout, rest_of_second);
}

bool Fetch::worth_waiting(Clock::time_point now) const {
  const auto may_answer = [&](const Attempt& attempt) {
    return attempt.state == Attempt::State::waiting && now >= attempt.target.loop->looping_until.get() &&
           (error_response_.empty() || !attempt.health().is_down());
  };
  return now < deadline_ && std::ranges::any_of(attempts_, may_answer);
}

bool Fetch::ask(const RouteTarget& target, AttemptOptions options, Clock::time_point now) {
  const bool is_retry = std::ranges::any_of(
      attempts_, [&](const Attempt& earlier) { return &earlier.target == &target && earlier.is_stream(); });
  Attempt& attempt = attempts_.emplace_front(*this, target, options, is_retry, now);
  owner_.on_contact(*target.upstream);
  try {
    sender_.ask(*target.upstream, options.stream, attempt, now);
  } catch (const Error& error) {
    give_up_on(attempt, error.what(), Exchange::Loss::unreachable);
    return false;
  }
  attempt.health().record_query();
  wait(timeout_for(attempt, now), now);
  return true;
}

void Fetch::ask_again(Attempt& attempt, AttemptOptions options, Clock::time_point now) {
  attempt.state = Attempt::State::replaced;
  attempt.cancel();
  if (std::ranges::distance(attempts_) >= kMaxAttempts || !ask(attempt.target, options, now)) advance(now);
}

void Fetch::wait(Clock::duration timeout, Clock::time_point now) {
  timer_->start(std::chrono::ceil<Microseconds>(std::max(std::min(deadline_ - now, timeout), Clock::duration())));
}

void Fetch::on_response(Attempt& attempt, Bytes response) {
  const Clock::time_point now = scheduler_.now();
  owner_.on_contact(*attempt.target.upstream);
  note_losses(attempt, now);
  checker_.on_response(*attempt.target.upstream, attempt.sent_at, now);

  const std::uint16_t flags = dns::read16(&response[2]);
  if ((flags & dns::flag::kTruncated) != 0 && !attempt.is_stream()) {
    return ask_again(attempt, {.stream = true, .edns = attempt.options.edns}, now);
  }
  const auto rcode = static_cast<dns::Rcode>(flags & dns::flag::kRcode);
  if (rcode != dns::Rcode::noerror && rcode != dns::Rcode::nxdomain && rcode != dns::Rcode::yxdomain) {
    return on_error_response(attempt, rcode, response, now);
  }

  if (owner_.on_answer(response)) {
    attempt.health().record_answer(now);
    for (const Attempt& other : attempts_) {
      const bool failed = other.state == Attempt::State::refused || other.state == Attempt::State::invalid;
      if (failed && &other.target != &attempt.target) other.health().record_error();
    }
    return cancel();
  }
  error_ = {ede::kInvalidData, "the upstream's response is malformed, or a referral"};
  if (std::exchange(attempt.state, Attempt::State::invalid) == Attempt::State::waiting) wait(kTimeoutAfterInvalid, now);
}

// A retry that gets a prompt response shows that the name was not slow, and so that the earlier queries were lost.
void Fetch::note_losses(const Attempt& answered, Clock::time_point now) const {
  for (const Attempt& earlier : attempts_) {
    if (earlier.sent_at >= answered.sent_at || earlier.state != Attempt::State::waiting || earlier.is_stream())
      continue;
    const Microseconds prompt = std::max<Microseconds>(answered.health().timeout(), kMinTimeoutIfLossy);
    if (now - answered.sent_at <= prompt) earlier.health().record_loss(now);
  }
}

void Fetch::on_error_response(Attempt& attempt, dns::Rcode rcode, Bytes response, Clock::time_point now) {
  AttemptOptions options = attempt.options;
  const bool not_understood = rcode == dns::Rcode::formerr || rcode == dns::Rcode::notimp;
  if (query_.subnet) {
    // The owner asks again without the subnet (RFC 7871 section 7.3), since it can merge that query with others.
    if (rcode == dns::Rcode::refused) fallback_ = dns::SubnetFallback::refused;
    if (not_understood && fallback_ == dns::SubnetFallback::none) fallback_ = dns::SubnetFallback::unsupported;
  } else if (options.edns && not_understood) {
    // An OPT record in the response does not show that the server knows EDNS: some send the query back as it came.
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

void Fetch::on_lost(Attempt& attempt, const std::string& reason, Exchange::Loss loss) {
  if (attempt.state == Attempt::State::replaced) return;
  const Clock::time_point now = scheduler_.now();
  attempt.loss = loss;
  if (may_reconnect(attempt)) return ask_again(attempt, attempt.options, now);
  give_up_on(attempt, reason, loss);
  advance(now);
}

// A server may close a connection at any time, even as a query is on its way (RFC 7766 section 6.2.4). But only one
// connection that brought no response at all is forgiven.
bool Fetch::may_reconnect(const Attempt& attempt) const {
  unsigned lost = 0;
  unsigned fruitless = 0;
  for (const Attempt& each : attempts_) {
    if (&each.target != &attempt.target || !each.loss) continue;
    ++lost;
    fruitless += each.loss != Exchange::Loss::interrupted ? 1 : 0;
  }
  if (lost > kMaxLostConnections) return false;
  if (attempt.loss == Exchange::Loss::interrupted) return true;
  return fruitless == 1 && attempt.is_stream() && !attempt.health().is_down();
}

void Fetch::give_up_on(Attempt& attempt, const std::string& reason, Exchange::Loss loss) {
  attempt.state = Attempt::State::lost;
  if (error_response_.empty()) error_ = {ede::kNetworkError, "cannot reach the upstream"};
  if (attempt.options.stream) return;  // An upstream that is asked over UDP need not serve TCP.
  if (loss == Exchange::Loss::unreachable) return checker_.on_unreachable(*attempt.target.upstream, route_, reason);
  // Some servers close the connection on a name that they will not answer, so only probes can tell if it is down.
  attempt.health().record_timeout(attempt.sent_at, scheduler_.now());
  attempt.health().record_error();
  checker_.watch(*attempt.target.upstream, route_, attempt.sent_at);
}

// Asks again on another connection. The blocked query may still be answered first, so its wait goes on.
void Fetch::on_blocked(Attempt& attempt) {
  if (attempt.state != Attempt::State::waiting || attempt.is_retry()) return;
  attempt.state = Attempt::State::replaced;
  if (!ask(attempt.target, attempt.options, scheduler_.now())) attempt.state = Attempt::State::waiting;
}

void Fetch::on_timeout() {
  const Clock::time_point now = scheduler_.now();
  const Attempt& latest = attempts_.front();
  if (latest.state == Attempt::State::waiting) {
    // However often it is retried, one slow name counts once against an upstream.
    if (tries_if_usable(latest.target, now) == 1U) latest.health().record_timeout(latest.sent_at, now);
    checker_.watch(*latest.target.upstream, route_, latest.sent_at);
    if (owner_.was_repeated()) probe_for_loop(latest.target, now);
  }
  advance(now);
}

// Sends one probe below the zone, to learn if all its queries come back, and one below the name, in case only some do.
void Fetch::probe_for_loop(const RouteTarget& target, Clock::time_point now) {
  if (!target.loop->next_probe.claim(now, kLoopProbeInterval)) return;
  for (const Bytes name : {text_bytes(route_.zone), query_.name()}) {
    const std::optional<dns::Query> query = loop_probe(target, name);
    if (!query) continue;
    LoopProbe probe(*query);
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
