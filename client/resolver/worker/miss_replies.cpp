#include "client/resolver/worker/miss_replies.hpp"

#include "client/resolver/message_records.hpp"

namespace larder::resolver {
namespace {

// Returns the client and the query that it sent, of which `waiter` may be a later leg.
Waiter origin_of(const Waiter& waiter) {
  if (!waiter.chain) return waiter;
  Waiter origin{waiter.chain->query, waiter.client, nullptr, waiter.missed_at, waiter.upstream};
  origin.client.size_limit = waiter.chain->size_limit;
  return origin;
}

// A joined reply counts as its worst leg, and ReplySource is in that order. Local data makes a reply no worse.
ReplySource worse_of(ReplySource earlier, ReplySource later) noexcept {
  return later == ReplySource::local ? earlier : std::max(earlier, later);
}

}  // namespace

bool MissReplies::send_answer(const Waiter& waiter, const dns::Answer& answer, std::uint8_t scope, Time now,
                              ReplySource source) {
  dns::ReplyOptions options = reply_options(waiter.client, subnets_);
  options.rotation = random_.next();
  if (options.scope) options.scope = dns::reply_scope(waiter.query, scope);
  return send(waiter, dns::write_reply(waiter.query, answer, now, options, buffer_), source,
              {.error = first_error(answer.errors)});
}

void MissReplies::send_local(const Waiter& waiter, const LocalAnswer& answer, Bytes name) {
  const dns::ReplyOptions options = reply_options(waiter.client, subnets_);
  send(waiter, write_local_reply(waiter.query, answer, options, buffer_), source_of(answer), details_of(answer, name));
}

void MissReplies::send_servfail(const Waiter& waiter, Bytes errors, const std::optional<dns::ExtendedError>& error) {
  const dns::Answer answer{.rcode = dns::Rcode::servfail, .errors = errors};
  const dns::ReplyOptions options = reply_options(waiter.client, subnets_, error);
  send(waiter, dns::write_reply(waiter.query, answer, 0, options, buffer_), ReplySource::failure,
       {.error = errors.empty() ? error : first_error(errors)});
}

void MissReplies::send_refused(const Waiter& waiter, const dns::ExtendedError& error) {
  const dns::ReplyOptions options = reply_options(waiter.client, subnets_, error);
  send(waiter, dns::write_error(waiter.query, dns::Rcode::refused, options, buffer_), ReplySource::rejected,
       {.error = error});
}

bool MissReplies::send(const Waiter& waiter, std::size_t size, ReplySource source, const ReplyDetails& details) {
  if (size == 0) return false;
  const Bytes reply = Bytes(buffer_).first(size);
  if (const auto crossing = boundaries_.first_crossing(waiter.query, reply, waiter.is_allowed())) {
    follow(waiter, reply, *crossing, source);
  } else if (waiter.chain) {
    send_joined(waiter, reply, source, details);
  } else {
    deliver(waiter, size, source, details);
  }
  return true;
}

void MissReplies::follow(const Waiter& waiter, Bytes reply, const Crossing& crossing, ReplySource source) {
  if (crossing.is_blocked) return send_local(origin_of(waiter), kBlockedAnswer, crossing.target.bytes());
  Waiter leg{crossing.next_leg(waiter.query), waiter.client, waiter.chain, waiter.missed_at, waiter.upstream};
  // Only the joined reply may be truncated.
  leg.client.size_limit = dns::Transport::tcp;
  if (!leg.chain) leg.chain = std::make_shared<AliasChain>(AliasChain{waiter.query, waiter.client.size_limit});
  AliasChain& chain = *leg.chain;
  if (!joiner_.add_leg(chain, waiter.query, reply, leg.query.name(), scheduler_.cache_time())) {
    return fail_chain(waiter, "the aliases are malformed");
  }
  if (chain.legs == AliasChain::kMaxLegs) return fail_chain(waiter, "the aliases cross too many zones, or loop");
  chain.source = worse_of(chain.source, source);
  chain.is_allowed = crossing.is_allowed;
  legs_.push_back(std::move(leg));
}

void MissReplies::send_joined(const Waiter& leg, Bytes reply, ReplySource source, const ReplyDetails& details) {
  const AliasChain& chain = *leg.chain;
  const Waiter origin = origin_of(leg);
  dns::ReplyOptions options = reply_options(origin.client, subnets_);
  // The last leg's extended errors are kept, so only an earlier leg needs the mark added.
  if (chain.source == ReplySource::stale && worse_of(ReplySource::cache, source) < ReplySource::stale) {
    options.error = dns::ExtendedError{ede::kStaleAnswer};
  }
  const std::size_t size = joiner_.join(chain, leg.query, reply, scheduler_.cache_time(), options, buffer_);
  if (size == 0) return fail_chain(leg, "the aliases and their answer do not fit in a message");
  deliver(origin, size, worse_of(chain.source, source), details);
}

void MissReplies::fail_chain(const Waiter& waiter, std::string_view reason) {
  send_servfail(origin_of(waiter), {}, dns::ExtendedError{ede::kOther, reason});
}

void MissReplies::deliver(const Waiter& waiter, std::size_t size, ReplySource source, ReplyDetails details) {
  if (waiter.missed_at) details.wait = std::chrono::ceil<Microseconds>(scheduler_.now() - *waiter.missed_at);
  details.upstream = waiter.upstream;
  recorder_.add(waiter.client, waiter.query, Bytes(buffer_).first(size), rcode_of(buffer_), source,
                scheduler_.cache_time(), details);
  waiter.client.listener->deliver(waiter.client,
                                  Bytes(buffer_).first(finish_reply(waiter.client, waiter.query, buffer_, size)));
}

}  // namespace larder::resolver
