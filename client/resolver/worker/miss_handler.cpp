#include "client/resolver/worker/miss_handler.hpp"

#include <cassert>

#include "client/lib/answers/upstream_query.hpp"
#include "client/resolver/extended_errors.hpp"

namespace larder::resolver {
namespace {

constexpr dns::ExtendedError kTableIsFull{ede::kOther, "too many queries are waiting"};

// Every miss that a source is given is a PendingQuery.
PendingQuery& pending_of(Miss& miss) { return static_cast<PendingQuery&>(miss); }

}  // namespace

MissHandler::MissHandler(Scheduler& scheduler, const Setup& setup, dns::AnswerCache& cache,
                         std::vector<AnswerSource*> sources, WorkerStatus& status, ReplyRecorder& recorder)
    : scheduler_(scheduler),
      setup_(setup),
      cache_(cache),
      sources_(std::move(sources)),
      status_(status),
      replies_(scheduler, setup, recorder) {}

void MissHandler::add(const dns::Lookup& lookup, Waiter waiter) {
  needs_flush_ = true;
  count_miss(waiter);
  const Clock::time_point now = scheduler_.now();
  if (!waiter.missed_at) waiter.missed_at = now;
  const Route* route = setup_.routes.find(lookup.query);
  if (route == nullptr) return replies_.send_refused(waiter, {ede::kNotAuthoritative, "no upstream serves this name"});
  if (setup_.routes.detect_loop(lookup.query, now))
    return replies_.send_refused(waiter, {ede::kOther, "forwarding loop"});

  std::string key = key_of(lookup.query, lookup.subnet, *route);
  if (PendingQuery* found = table_.find(key)) {
    found->repeated = true;
    if (table_.has_room_for_waiter(*found)) return join(*found, waiter, lookup.has_stale);
  } else if (const auto failure = setup_.failures.find(text_bytes(key), now)) {
    return reply_failure(waiter, lookup.subnet, failure->errors(), dns::ExtendedError{ede::kCachedError});
  } else if (make_room(lookup.query, *route, waiter.client.address)) {
    PendingQuery& pending = open(std::move(key), lookup.query, lookup.subnet, *route, waiter.client.address);
    join(pending, waiter, lookup.has_stale);
    return sources_.front()->resolve(pending, *this);
  }
  status_.overloads.add();
  reply_failure(waiter, lookup.subnet, {}, kTableIsFull);
}

// A leg takes the path that a client's query for its name would take.
void MissHandler::ask_leg(const Waiter& leg) {
  if (const auto local = local_.find(leg.query, leg.is_allowed()))
    return replies_.send_local(leg, *local, leg.query.name());
  const Time now = scheduler_.cache_time();
  dns::Lookup lookup =
      replies_.lookup_for(leg, dns::upstream_subnet(cache_.settings(), leg.query, leg.client.address.ip()));
  lookup.accepts_stale = serves_stale_at_once();
  cache_.answer({&lookup, 1}, now);
  if (lookup.reply_bytes == 0) return add(lookup, leg);
  // The reply goes first, because a refresh may evict a miss, whose replies would overwrite this one.
  const ReplySource source = source_of(lookup, now);
  if (source == ReplySource::stale) count_miss(leg);
  replies_.send(leg, lookup.reply_bytes, source);
  note_hit(lookup, leg.client, now);
}

// A query counts as one miss, however many of its legs miss.
void MissHandler::count_miss(const Waiter& waiter) noexcept {
  if (!waiter.chain || waiter.chain->source == ReplySource::cache) status_.misses.add();
}

bool MissHandler::refresh(const dns::Query& query, const std::optional<dns::Subnet>& subnet, Time held_until) {
  return table_.has_room_for_refresh() && !local_.find(query) && start_refresh(query, subnet, held_until, {});
}

bool MissHandler::start_refresh(const dns::Query& query, const std::optional<dns::Subnet>& subnet, Time held_until,
                                const Address& client) {
  const Route* route = setup_.routes.find(query);
  if (route == nullptr) return false;
  std::string key = key_of(query, subnet, *route);
  if (table_.find(key) != nullptr || setup_.failures.find(text_bytes(key), scheduler_.now())) return false;
  if (!make_room(query, *route, client)) return false;
  PendingQuery& pending = open(std::move(key), query, subnet, *route, client);
  pending.held_until = held_until;
  sources_.front()->resolve(pending, *this);
  return true;
}

bool MissHandler::make_room(const dns::Query& query, const Route& route, const Address& client) {
  if (table_.has_room_for_miss()) return true;
  PendingQuery* const victim = shares_.victim_for(query, route, client, scheduler_.now());
  if (victim != nullptr) evict(*victim);
  return victim != nullptr;
}

// The question has not failed, so the failure cache does not learn of it.
void MissHandler::evict(PendingQuery& pending) {
  pending.cancel();
  status_.overloads.add(pending.waiters.size());
  if (pending.leader != nullptr) std::erase(pending.leader->followers, &pending);
  while (!pending.followers.empty()) evict(*pending.followers.back());
  table_.deliver(pending, [&](const Waiter& waiter) {
    reply_failure(waiter, pending.query.subnet, {}, kTableIsFull);
    return true;
  });
  table_.close(pending);
}

std::string MissHandler::key_of(const dns::Query& query, const std::optional<dns::Subnet>& subnet, const Route& route) {
  const dns::MissKey key(cache_.settings(), query, subnet, cache_.handle().epoch(), route.upstreams_id);
  return std::string(as_text(key.bytes()));
}

PendingQuery& MissHandler::open(std::string key, const dns::Query& query, const std::optional<dns::Subnet>& subnet,
                                const Route& route, const Address& client) {
  PendingQuery& pending = table_.open(std::move(key), route, dns::upstream_query(cache_.settings(), query, subnet));
  pending.first_client = client;
  pending.opened_at = scheduler_.now();
  pending.ticket = cache_.ticket(pending.query, subnet);
  for (AnswerSource* source : sources_) source->prepare(pending);
  needs_flush_ = true;
  return pending;
}

void MissHandler::join(PendingQuery& pending, const Waiter& waiter, bool has_stale) {
  if (!has_stale || !stale_.serve_if_overdue(pending, waiter)) table_.join(pending, waiter);
}

bool MissHandler::end_if_known(Miss& miss) {
  PendingQuery& pending = pending_of(miss);
  const Time now = scheduler_.cache_time();
  table_.deliver(pending, [&](const Waiter& waiter) {
    dns::Lookup lookup = replies_.lookup_for(waiter, pending.query.subnet);
    cache_.answer_again(lookup, now);
    return replies_.send(waiter, lookup.reply_bytes, ReplySource::upstream);
  });
  // Followers need the upstream's own response, to store it for their subnets.
  if (pending.waiters.empty() && pending.followers.empty()) {
    table_.close(pending);
  } else if (const auto failure = setup_.failures.find(text_bytes(pending.key), scheduler_.now())) {
    finish_failed(pending, failure->errors());
  } else {
    return false;
  }
  return true;
}

void MissHandler::pass_on(Miss& miss) {
  assert(pending_of(miss).source_index + 1 < sources_.size());
  sources_[++pending_of(miss).source_index]->resolve(miss, *this);
}

void MissHandler::retry_without_subnet(Miss& miss, dns::SubnetFallback reason) {
  PendingQuery& follower = pending_of(miss);
  // A refresh has no waiters, and no use for an answer that will not be stored for its subnet.
  if (reason == dns::SubnetFallback::none && follower.waiters.empty()) return table_.close(follower);
  if (miss.subnet_length() != 0) miss.ticket.fallback = reason;

  std::string key = key_of(miss.query, std::nullopt, miss.route);
  PendingQuery* const found = table_.find(key);
  if (const auto failure = found == nullptr ? setup_.failures.find(text_bytes(key), scheduler_.now()) : std::nullopt) {
    return fail(miss, failure->errors());
  }
  // A new leader is opened even if the table is full, since its follower has a place there and uses no socket.
  PendingQuery& leader =
      found != nullptr ? *found : open(std::move(key), miss.query, std::nullopt, miss.route, follower.first_client);
  leader.followers.push_back(&follower);
  follower.leader = &leader;
  if (miss.ticket.fallback == dns::SubnetFallback::unsupported) leader.ticket.fallback = miss.ticket.fallback;
  if (found != nullptr) return;
  leader.source_index = follower.source_index;
  sources_[leader.source_index]->resolve(leader, *this);
}

void MissHandler::answer(Miss& miss, const dns::Stored& stored, Bytes response, Time now, ReplySource source) {
  PendingQuery& leader = pending_of(miss);
  leader.is_stored = ends_up_stored(leader, stored, response, now);
  share(leader, stored);
  finish(leader, stored.encoded.answer(), stored.variant.scope(), now, source);

  // Storing overwrites `stored`, so the followers that store nothing go first. Their replies have their own subnet as
  // the scope, which keeps a downstream cache from giving the answer to other subnets.
  const auto unstored = std::partition(leader.followers.begin(), leader.followers.end(), [](const Miss* follower) {
    return follower->ticket.fallback != dns::SubnetFallback::none;
  });
  for (PendingQuery* follower : std::span(unstored, leader.followers.end()))
    finish(*follower, stored.encoded.answer(), follower->subnet_length(), now, source);

  for (PendingQuery* follower : std::span(leader.followers.begin(), unstored)) {
    // Whether a purge covers the answer depends on when the query that fetched it began.
    follower->ticket.epoch = leader.ticket.epoch;
    follower->ticket.second_hand = source == ReplySource::fleet;
    const dns::Stored own = cache_.store(follower->ticket, response, now);
    follower->is_stored = ends_up_stored(*follower, own, response, now);
    if (own.variant.subnet_scope != dns::SubnetScope::everyone) share(leader, own);
    finish(*follower, own.encoded.answer(), own.variant.scope(), now, source);
  }
}

// A server that does not recurse gives an alias without what lies behind it. The cache turns that down as unfinished,
// but it is a whole leg if the alias crosses a boundary.
bool MissHandler::ends_up_stored(const PendingQuery& pending, const dns::Stored& stored, Bytes response, Time now) {
  if (stored.encoded.cacheability != dns::Cacheability::no_soa) return stored.queued;
  return replies_.boundaries().first_crossing(pending.query, response) &&
         cache_.store_unfinished(pending.ticket, stored.encoded, now);
}

void MissHandler::share(const PendingQuery& pending, const dns::Stored& stored) {
  for (std::size_t i = 0; i < pending.source_index; ++i) sources_[i]->share(pending, stored);
}

// Replies are written from the stored answer and not from the response, so that a miss and a hit get the same reply.
void MissHandler::finish(PendingQuery& pending, const dns::Answer& answer, std::uint8_t scope, Time now,
                         ReplySource source) {
  table_.deliver(pending, [&](const Waiter& waiter) {
    if (!replies_.send_answer(waiter, answer, scope, now, source)) {
      reply_failure(waiter, pending.query.subnet, {}, dns::ExtendedError{ede::kInvalidData});
    }
    return true;
  });
  table_.close(pending);
}

void MissHandler::fail(Miss& miss, Bytes errors) {
  setup_.failures.add(text_bytes(miss.key), errors, scheduler_.now(), &miss.route);
  finish_failed(pending_of(miss), errors);
}

void MissHandler::finish_failed(PendingQuery& pending, Bytes errors) {
  table_.deliver(pending, [&](const Waiter& waiter) {
    reply_failure(waiter, pending.query.subnet, errors, std::nullopt);
    return true;
  });
  table_.close(pending);
  for (PendingQuery* follower : pending.followers) fail(*follower, errors);
}

void MissHandler::reply_failure(const Waiter& waiter, const std::optional<dns::Subnet>& subnet, Bytes errors,
                                const std::optional<dns::ExtendedError>& error) {
  if (!stale_.serve(waiter, subnet)) replies_.send_servfail(waiter, errors, error);
}

void MissHandler::flush() {
  if (table_.free_closed()) cache_.handle().flush_briefly();
  needs_flush_ = false;
  while (replies_.has_legs()) {
    for (const Waiter& leg : replies_.take_legs()) ask_leg(leg);
  }
  status_.pending_misses.set(table_.size());
}

}  // namespace larder::resolver
