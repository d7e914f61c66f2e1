#include "client/resolver/worker/misses.hpp"

#include "arena/support/base/hash.hpp"

namespace larder::resolver {
namespace {

// Equal for the queries that one upstream response answers. A purge changes it, so that a later query is given neither
// an answer that was then in flight nor a failure from before.
std::string merge_key(const dns::Query& query, const std::optional<dns::Subnet>& subnet, arena::Epoch epoch) {
  const dns::Key key(query, {.checking_disabled = query.checking_disabled(),
                             .subnet_scope = subnet ? dns::SubnetScope::exact_subnet : dns::SubnetScope::no_subnet,
                             .subnet = subnet.value_or(dns::Subnet{})});
  std::string text;
  text.reserve(key.bytes().size() + sizeof epoch);
  text.append(as_text(key.bytes())).append(as_text(object_bytes(epoch)));
  return text;
}

// It asks for everything, so that one entry serves every client. Nothing else of the client's own query goes along.
dns::Query upstream_query(dns::Query query, const std::optional<dns::Subnet>& subnet) {
  query.flags = dns::flag::kRecursionDesired | (query.flags & dns::flag::kCheckingDisabled);
  query.has_edns = query.dnssec_ok = true;
  query.udp_bytes = dns::kDefaultUdpBytes;
  query.subnet = subnet;
  return query;
}

std::string question_key(const dns::Query& query) { return std::string(as_text(dns::Key(query, {}).bytes())); }

// Whether a response ends a fetch.
bool is_usable(const dns::Encoded& encoded, const Route& route) {
  if (!encoded.has_answer()) return false;
  if (encoded.cacheability == dns::Cacheability::failure) return encoded.answer().rcode == dns::Rcode::yxdomain;
  // Another upstream may recurse. With no other, the referral tells the client more than SERVFAIL would.
  return encoded.cacheability != dns::Cacheability::referral || route.paths.size() == 1;
}

}  // namespace

struct Misses::Miss final : Fetch::Owner, fleet::RemoteCache::Asker {
  Miss(Misses& owner, std::string merge_key, const dns::Query& sent, const Route& via)
      : misses(owner),
        key(std::move(merge_key)),
        route(via),
        query(sent),
        ticket(owner.cache_.ticket(query, query.subnet)),
        fetch(owner.lines_, route, query, *this) {}

  bool on_fleet_answer(Bytes response, Time now) override { return misses.on_fleet_answer(*this, response, now); }
  void on_fleet_miss() override { misses.go_upstream(*this); }
  bool on_answer(Bytes response) override { return misses.on_answer(*this, response); }
  void on_failure(const dns::ExtendedError& error, Bytes refusal) override { misses.on_failure(*this, error, refusal); }
  void on_subnet_rejected(dns::SubnetFallback reason) override { misses.follow_query_without_subnet(*this, reason); }

  // 0 for no subnet and for /0, whose answers serve no other subnet.
  [[nodiscard]] std::uint8_t subnet_length() const noexcept { return query.subnet ? query.subnet->length : 0; }

  Misses& misses;
  std::string key;
  const Route& route;
  dns::Query query;
  dns::Ticket ticket;
  std::optional<fleet::PurgeVersion> purge_version;
  Fetch fetch;
  std::vector<Waiter> waiters;
  std::vector<Miss*> followers;  // Only a miss without a subnet has any.
  std::optional<program::Timer> stale_timer;
  bool overdue = false;
  bool has_subnet_query = false;  // It is counted in subnet_queries_.
};

std::size_t Misses::KeyHasher::operator()(std::string_view key) const noexcept {
  return hash_bytes(text_bytes(key), seed);
}

Misses::Misses(program::EventLoop& loop, const Setup& setup, dns::AnswerCache& cache, Journal& journal, bool reports)
    : setup_(setup),
      cache_(cache),
      journal_(journal),
      lines_(loop, setup.tls ? &*setup.tls : nullptr),
      pending_(0, KeyHasher{random_seed()}),
      pending_by_route_(setup.routes.all().size()),
      subnet_queries_(0, KeyHasher{random_seed()}) {
  if (!setup.valkey) return;
  fleet_ = std::make_unique<fleet::RemoteCache>(loop, *setup.valkey, cache.settings(), setup.purge_state[0],
                                                journal.status().fleet, reports);
}

Misses::~Misses() = default;

void Misses::add(const dns::Lookup& lookup, const Client& client) {
  needs_flush_ = true;
  journal_.status().misses.add();
  const Waiter waiter{lookup.query, client};
  const Route* route = setup_.routes.find(lookup.query);
  if (route == nullptr) return reply_refused(waiter, {ede::kNotAuthoritative, "no upstream serves this name"});
  if (setup_.routes.notice_probe(lookup.query)) return reply_refused(waiter, {ede::kOther, "forwarding loop"});

  std::string key = merge_key(lookup.query, lookup.subnet, cache_.handle().epoch());
  const auto found = pending_.find(key);
  if (found != pending_.end()) {
    found->second->fetch.note_repeat();
    if (waiter_count_ < kMaxWaiters) return join(*found->second, waiter, lookup.has_stale);
  } else if (const auto failure = setup_.failures.find(text_bytes(key), Clock::now())) {
    return reply_failure(waiter, lookup.subnet, failure->errors(), dns::ExtendedError{ede::kCachedError});
  } else if (has_room(*route)) {
    Miss& miss = open(std::move(key), lookup.query, lookup.subnet, *route);
    join(miss, waiter, lookup.has_stale);
    return ask(miss, 0);
  }
  journal_.status().overloads.add();
  reply_failure(waiter, lookup.subnet, {}, dns::ExtendedError{ede::kOther, "too many queries are waiting"});
}

void Misses::refresh(const dns::Lookup& lookup) {
  const Route* route = setup_.routes.find(lookup.query);
  std::string key = merge_key(lookup.query, lookup.subnet, cache_.handle().epoch());
  if (route == nullptr || !has_room(*route) || pending_.contains(key)) return;
  needs_flush_ = true;
  journal_.status().prefetches.add();
  ask(open(std::move(key), lookup.query, lookup.subnet, *route), lookup.expires_at);
}

// A zone whose upstreams are silent leaves a quarter of the room to the others.
bool Misses::has_room(const Route& route) const noexcept {
  const bool over_share = pending_by_route_.size() > 1 && pending_by_route_[index_of(route)] >= kMaxPending / 4 * 3;
  return pending_.size() < kMaxPending && !over_share;
}

std::size_t Misses::index_of(const Route& route) const noexcept { return &route - setup_.routes.all().data(); }

Misses::Miss& Misses::open(std::string key, const dns::Query& query, const std::optional<dns::Subnet>& subnet,
                           const Route& route) {
  auto miss = std::make_unique<Miss>(*this, std::move(key), upstream_query(query, subnet), route);
  miss->ticket.asked = dns::DnssecLevel::dnssec;
  ++pending_by_route_[index_of(route)];
  const std::string_view own_key = miss->key;
  return *pending_.emplace(own_key, std::move(miss)).first->second;
}

void Misses::join(Miss& miss, const Waiter& waiter, bool has_stale) {
  if (has_stale && miss.overdue && reply_stale(waiter, miss.query.subnet)) return;
  if (has_stale && !miss.stale_timer) {
    miss.stale_timer.emplace(lines_.loop(), [this, &miss] { on_overdue(miss); }).start(kStaleDelay);
  }
  miss.waiters.push_back(waiter);
  ++waiter_count_;
}

void Misses::ask(Miss& miss, Time held_until) {
  if (fleet_) miss.purge_version = fleet_->purge_version(miss.query);
  if (!fleet_ || !fleet_->look_up(miss.query, held_until, miss)) go_upstream(miss);
}

bool Misses::on_fleet_answer(Miss& miss, Bytes response, Time now) {
  dns::Ticket ticket = miss.ticket;
  ticket.second_hand = true;
  const dns::Stored stored = cache_.store(ticket, response, now);
  if (stored.encoded.cacheability != dns::Cacheability::cacheable) return false;
  answer(miss, stored, response, now, Source::fleet);
  return true;
}

void Misses::go_upstream(Miss& miss) {
  if (miss.subnet_length() != 0) {
    std::size_t& open_queries = subnet_queries_[question_key(miss.query)];
    if (open_queries == kMaxSubnetQueries) {
      // A refresh has no waiters, and no use for an answer that will not be stored for its subnet.
      return miss.waiters.empty() ? close(miss) : follow_query_without_subnet(miss, dns::SubnetFallback::none);
    }
    ++open_queries;
    miss.has_subnet_query = true;
  }
  miss.fetch.start(Clock::now());
}

void Misses::end_subnet_query(Miss& miss) {
  if (!std::exchange(miss.has_subnet_query, false)) return;
  const auto found = subnet_queries_.find(question_key(miss.query));
  if (--found->second == 0) subnet_queries_.erase(found);
}

bool Misses::on_answer(Miss& miss, Bytes response) {
  const Time now = current_time();
  if (miss.subnet_length() != 0) {
    const dns::Encoded& trial = trial_encoder_.encode(response, miss.ticket.asked, {}, now);
    if (!is_usable(trial, miss.route)) return false;
    if (!trial.query.subnet) {
      follow_query_without_subnet(miss, dns::SubnetFallback::unsupported);
      return true;
    }
  }
  const dns::Stored stored = cache_.store(miss.ticket, response, now);
  if (!is_usable(stored.encoded, miss.route)) return false;
  if (miss.purge_version) fleet_->share(stored, *miss.purge_version);
  answer(miss, stored, response, now, Source::upstream);
  return true;
}

// With no `reason`, the upstream has said nothing about the subnet, and the answer is not stored for it.
void Misses::follow_query_without_subnet(Miss& miss, dns::SubnetFallback reason) {
  end_subnet_query(miss);
  if (miss.subnet_length() != 0) miss.ticket.fallback = reason;
  std::string key = merge_key(miss.query, std::nullopt, cache_.handle().epoch());
  const auto found = pending_.find(key);
  const bool is_new = found == pending_.end();
  if (const auto failure = is_new ? setup_.failures.find(text_bytes(key), Clock::now()) : std::nullopt) {
    return fail(miss, failure->errors());
  }
  // It needs no room of its own, since its follower holds a place and no socket.
  Miss& leader = is_new ? open(std::move(key), miss.query, std::nullopt, miss.route) : *found->second;
  leader.followers.push_back(&miss);
  if (miss.ticket.fallback == dns::SubnetFallback::unsupported) leader.ticket.fallback = miss.ticket.fallback;
  if (!is_new) return;
  needs_flush_ = true;
  if (fleet_) leader.purge_version = fleet_->purge_version(leader.query);
  leader.fetch.start(Clock::now());
}

// Ends a miss and its followers. `stored` is what came of storing `response` for the miss itself.
void Misses::answer(Miss& miss, const dns::Stored& stored, Bytes response, Time now, Source source) {
  answer_waiters(miss, stored.encoded.answer(), stored.variant.scope(), now, source);
  const auto unstored = std::ranges::partition(
      miss.followers, [](const Miss* follower) { return follower->ticket.fallback != dns::SubnetFallback::none; });
  // Their scope keeps a cache further down from giving this answer to other subnets.
  for (Miss* follower : unstored)
    answer_waiters(*follower, stored.encoded.answer(), follower->subnet_length(), now, source);

  for (Miss* follower : std::span(miss.followers.begin(), unstored.begin())) {
    // Whether a purge covers the answer depends on when the query that fetched it began.
    follower->ticket.epoch = miss.ticket.epoch;
    follower->ticket.second_hand = source == Source::fleet;
    const dns::Stored own = cache_.store(follower->ticket, response, now);
    const bool is_news = source == Source::upstream && own.variant.subnet_scope != dns::SubnetScope::everyone;
    if (is_news && miss.purge_version) fleet_->share(own, *miss.purge_version);
    answer_waiters(*follower, own.encoded.answer(), own.variant.scope(), now, source);
  }
}

// From the entry and not from the response, so that a miss and a hit agree.
void Misses::answer_waiters(Miss& miss, const dns::Answer& answer, std::uint8_t scope, Time now, Source source) {
  for (const Waiter& waiter : miss.waiters) {
    dns::ReplyOptions options = reply_options(waiter.client, setup_.config.cache.subnets);
    options.rotation = random_.next();
    if (options.scope) options.scope = scope;
    if (const std::size_t size = dns::write_reply(waiter.query, answer, now, options, out_)) {
      reply(waiter, size, source);
    } else {
      reply_failure(waiter, miss.query.subnet, {}, dns::ExtendedError{ede::kInvalidData});
    }
  }
  close(miss);
}

void Misses::on_failure(Miss& miss, const dns::ExtendedError& error, Bytes refusal) {
  // The upstream's own explanation, such as a bad signature, is the better one.
  std::vector<std::uint8_t> errors;
  if (!refusal.empty()) {
    const dns::Encoded& encoded = cache_.store(miss.ticket, refusal, current_time()).encoded;
    const Bytes given = encoded.has_answer() ? encoded.answer().errors : Bytes{};
    errors.assign(given.begin(), given.end());
  }
  if (errors.empty()) {
    errors.resize(error.size());
    error.write(errors.data());
  }
  fail(miss, errors);
  for (Miss* follower : miss.followers) fail(*follower, errors);
}

void Misses::fail(Miss& miss, Bytes errors) {
  setup_.failures.add(text_bytes(miss.key), errors, Clock::now());
  for (const Waiter& waiter : miss.waiters) reply_failure(waiter, miss.query.subnet, errors, std::nullopt);
  close(miss);
}

void Misses::on_overdue(Miss& miss) {
  miss.overdue = true;
  waiter_count_ -=
      std::erase_if(miss.waiters, [&](const Waiter& waiter) { return reply_stale(waiter, miss.query.subnet); });
}

void Misses::close(Miss& miss) {
  end_subnet_query(miss);
  if (miss.stale_timer) miss.stale_timer->stop();
  waiter_count_ -= miss.waiters.size();
  --pending_by_route_[index_of(miss.route)];
  closed_.push_back(std::move(pending_.extract(miss.key).mapped()));
}

bool Misses::reply_stale(const Waiter& waiter, const std::optional<dns::Subnet>& subnet) {
  if (setup_.config.cache.policy.stale_seconds == 0) return false;
  const Time now = current_time();
  dns::Lookup lookup{.query = waiter.query, .transport = waiter.client.transport, .subnet = subnet, .out = out_};
  cache_.answer_stale(lookup, now);
  if (lookup.reply_bytes == 0) return false;
  reply(waiter, lookup.reply_bytes, now < lookup.expires_at ? Source::cache : Source::stale);
  return true;
}

void Misses::reply_failure(const Waiter& waiter, const std::optional<dns::Subnet>& subnet, Bytes errors,
                           const std::optional<dns::ExtendedError>& error) {
  if (reply_stale(waiter, subnet)) return;
  const dns::Answer answer{.rcode = dns::Rcode::servfail, .errors = errors};
  const dns::ReplyOptions options = reply_options(waiter.client, setup_.config.cache.subnets, error);
  reply(waiter, dns::write_reply(waiter.query, answer, 0, options, out_), Source::failure);
}

void Misses::reply_refused(const Waiter& waiter, const dns::ExtendedError& error) {
  const dns::ReplyOptions options = reply_options(waiter.client, setup_.config.cache.subnets, error);
  reply(waiter, dns::write_error(waiter.query, dns::Rcode::refused, options, out_), Source::rejected);
}

void Misses::reply(const Waiter& waiter, std::size_t size, Source source) {
  const Bytes message(out_.data(), size);
  journal_.record(waiter.client, waiter.query, rcode_of(message), source);
  waiter.client.listener->deliver(waiter.client, message);
}

void Misses::flush() {
  lines_.flush();
  if (!closed_.empty()) cache_.handle().flush_briefly();
  closed_.clear();
  needs_flush_ = false;
  journal_.status().pending_misses.set(pending_.size());
}

void Misses::tick() {
  lines_.close_idle(Clock::now());
  if (fleet_) fleet_->tick();
}

}  // namespace larder::resolver
