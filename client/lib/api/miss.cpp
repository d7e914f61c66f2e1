#include "client/lib/api/miss.hpp"

#include "arena/support/base/hash.hpp"

namespace larder::api {

using Role = cache::MissRole::Kind;

void Miss::begin(bool can_wait) {
  begin_refresh();
  state_.can_wait = can_wait;
  if (lookup_.has_stale) result_.flags |= LARDER_HAS_STALE;
  join();
}

void Miss::begin_refresh() noexcept {
  state_.epoch = answers_.handle().epoch();
  state_.has_subnet = state_.sends_subnet = lookup_.subnet.has_value();
  state_.subnet = lookup_.subnet.value_or(dns::Subnet{});
}

void Miss::join() {
  const dns::Settings& settings = answers_.settings();
  if (state_.can_wait && !settings.upstreams.empty()) {
    const dns::MissKey key(settings, lookup_.query, sent_subnet(), state_.epoch, dns::upstreams_id(settings.upstreams));
    role() = answers_.handle().join_miss(key.bytes(), !state_.has_waited);
  }
  result_.status = role().kind == Role::waiter ? LARDER_WAIT : LARDER_MISS;
  state_.has_waited |= role().kind == Role::waiter;
  // The limit counts queries that go upstream, and only of callers that have promised to finish them.
  if (result_.status == LARDER_WAIT || !state_.can_wait || !state_.sends_subnet || state_.subnet.length == 0) return;
  state_.is_counted = cache_.subnet_queries.try_open(lookup_.query, current_time());
  if (state_.is_counted) return;
  answers_.handle().end_miss(std::exchange(role(), {}), false);
  state_.sends_subnet = false;
  join();
}

void Miss::poll() {
  result_.status = LARDER_MISS;
  if (role().kind != Role::waiter) return;
  if (lookup_.out.empty()) {
    // No client waits for a reply, and the holder will store the answer.
    release(false);
    result_.status = LARDER_OK;
    return;
  }
  // The order matters: once the claim has ended, the lookup below is the last one that is needed.
  const bool is_open = answers_.handle().claim_state(role()) != cache::ClaimState::ended;
  lookup_.subnet = sent_subnet();
  // An answer that was fetched for no subnet must not pass for everyone's in a cache further down.
  lookup_.least_scope =
      !state_.sends_subnet && state_.fallback != dns::SubnetFallback::unsupported ? state_.subnet.length : 0;
  lookup_.accepts_stale = false;
  const Time now = current_time();
  answers_.answer_again(lookup_, now);
  lookup_.least_scope = 0;
  if (lookup_.reply_bytes != 0) {
    release(false);
    return report_reply(lookup_, now, result_);
  }
  if (lookup_.has_stale) result_.flags |= LARDER_HAS_STALE;
  result_.status = LARDER_WAIT;
  if (is_open) return;
  role() = {};
  join();
}

dns::Query Miss::upstream_query() const noexcept {
  return dns::upstream_query(answers_.settings(), lookup_.query, sent_subnet());
}

void Miss::finish(std::optional<Bytes> response) {
  if (!response) return fail({});
  result_.status = LARDER_MALFORMED;
  if (dns::is_bare_error(*response)) return finish_bare_error(dns::read16(&(*response)[2]));
  if (!dns::responds_to(*response, lookup_.query)) return;

  const Time now = current_time();
  const auto fallback =
      state_.sends_subnet ? answers_.check_subnet(state_.subnet, *response, now) : dns::SubnetFallback::none;
  if (fallback != dns::SubnetFallback::none) return ask_without_subnet(fallback);

  // The caller may have sent the client's own query. If it sent ours, the response shows that by echoing DO.
  dns::Ticket ticket = answers_.ticket(lookup_.query);
  ticket.epoch = state_.epoch;
  ticket.fallback = state_.fallback;
  if (state_.sends_subnet || state_.fallback != dns::SubnetFallback::none) ticket.subnet = state_.subnet;
  const dns::Stored stored = answers_.store(ticket, *response, now);
  if (stored.encoded.cacheability == dns::Cacheability::malformed) return;
  if (stored.encoded.is_failure()) return fail(stored.encoded.answer().errors);

  release(stored.queued);
  if (stored.queued) result_.flags |= LARDER_STORED;
  result_.status = stored.encoded.has_answer() ? LARDER_OK : LARDER_UNCACHEABLE;
  if (!stored.encoded.has_answer() || lookup_.out.empty()) return;
  const std::uint8_t scope = is_over_limit() ? state_.subnet.length : stored.variant.scope();
  answers_.answer_from(lookup_, stored.encoded.answer(), scope, now);
  report_reply(lookup_, now, result_);
}

void Miss::finish_bare_error(std::uint16_t header_flags) {
  if ((header_flags & dns::flag::kTruncated) != 0) {
    release(false);
    result_.status = LARDER_UNCACHEABLE;
  } else if (state_.sends_subnet) {
    ask_without_subnet(dns::subnet_fallback_for(static_cast<dns::Rcode>(header_flags & dns::flag::kRcode)));
  } else {
    fail({});
  }
}

void Miss::ask_without_subnet(dns::SubnetFallback reason) {
  if (state_.subnet.length != 0) state_.fallback = reason;
  if (std::exchange(state_.is_counted, false)) cache_.subnet_queries.close(lookup_.query);
  state_.sends_subnet = false;
  join();
}

void Miss::release(bool stored) noexcept {
  if (std::exchange(state_.is_counted, false)) cache_.subnet_queries.close(lookup_.query);
  for (cache::MissRole* each : {&state_.with_subnet, &state_.without_subnet}) {
    answers_.handle().end_miss(std::exchange(*each, {}), stored);
  }
}

// The reply is a stale answer if there is one, and else SERVFAIL with the upstream's extended errors.
void Miss::fail(Bytes errors) noexcept {
  release(false);
  result_.status = LARDER_OK;
  result_.flags |= LARDER_FAILED;
  if (lookup_.out.empty()) return;
  const Time now = current_time();
  answers_.answer_stale(lookup_, now);
  if (lookup_.reply_bytes != 0 && lookup_.expires_at <= now) result_.flags |= LARDER_STALE;
  if (lookup_.reply_bytes == 0)
    answers_.answer_from(lookup_, {.rcode = dns::Rcode::servfail, .errors = errors}, 0, now);
  report_reply(lookup_, now, result_);
}

// The checksum comes first, and ties the state to the question and the tag.
void Miss::save() noexcept {
  static_assert(sizeof(std::uint64_t) + sizeof(State) <= sizeof result_.ticket);
  result_.ticket[0] = checksum(object_bytes(state_));
  std::memcpy(&result_.ticket[1], &state_, sizeof state_);
}

bool Miss::load() noexcept {
  const Bytes state(reinterpret_cast<const std::uint8_t*>(&result_.ticket[1]), sizeof state_);
  if (result_.ticket[0] != checksum(state)) return false;
  state_ = load_unaligned<State>(state.data());
  lookup_.subnet = state_.has_subnet ? std::optional(state_.subnet) : std::nullopt;
  return true;
}

std::uint64_t Miss::checksum(Bytes state) const noexcept {
  const dns::Key key(lookup_.query, {lookup_.query.checking_disabled(), answers_.settings().tag});
  return hash_bytes(state, hash_bytes(key.bytes()));
}

}  // namespace larder::api
