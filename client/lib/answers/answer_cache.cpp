#include "client/lib/answers/answer_cache.hpp"

#include "arena/support/base/error.hpp"
#include "client/lib/answers/scope_list.hpp"

namespace larder::dns {
namespace {

constexpr unsigned kMaxSubnetsPerName = 1000;

DnssecLevel dnssec_level_of(const Query& query) noexcept {
  return query.dnssec_ok ? DnssecLevel::dnssec : query.understands_ad() ? DnssecLevel::ad_bit : DnssecLevel::records;
}

arena::Expect expected_entry(Type type) noexcept {
  const bool is_long = type == Type::txt || type == Type::dnskey;
  return is_long ? arena::Expect::long_entry : arena::Expect::short_entry;
}

// True for a hit.
bool conclude(Lookup& lookup, const Answer& answer, arena::Heat heat, std::size_t reply_bytes) noexcept {
  lookup.reply_bytes = reply_bytes;
  lookup.expires_at = answer.expires_at;
  lookup.ttl = answer.ttl;
  lookup.heat = heat;
  return reply_bytes != 0;
}

void check_range(const std::string& what, std::size_t value, std::size_t least, std::size_t most) {
  if (value >= least && value <= most) return;
  throw Error(what + " is " + std::to_string(value) + "; it must be from " + std::to_string(least) + " to " +
              std::to_string(most));
}

bool is_wider(const Variant& a, const Variant& b) noexcept {
  return a.subnet_scope != SubnetScope::exact_subnet && a.subnet_scope != SubnetScope::no_subnet &&
         a.subnet.length <= b.subnet.length;
}

}  // namespace

AnswerCache::AnswerCache(const arena::CacheDir& directory, Settings settings) : handle_(directory) {
  configure(std::move(settings));
}

void AnswerCache::configure(Settings settings) {
  check_range("the tag's length", settings.tag.size(), 0, kMaxTagBytes);
  check_range("the least TTL", settings.policy.min_ttl, 0, kMaxTtl);
  check_range("the greatest TTL", settings.policy.max_ttl, 0, kMaxTtl);
  check_range("the greatest TTL of a denial", settings.policy.max_negative_ttl, 0, kMaxTtl);
  check_range("the time to serve stale answers", settings.policy.stale_seconds, 0, kMaxStaleSeconds);
  check_range("the UDP size", settings.max_udp_bytes, kClassicUdpBytes, kMaxMessageBytes);
  check_range("the length of IPv4 subnets", settings.max_ipv4_length, 0, 32);
  check_range("the length of IPv6 subnets", settings.max_ipv6_length, 0, 128);
  check_range("the number of subnets for a name", settings.max_subnets, 1, kMaxSubnetsPerName);
  settings_ = std::move(settings);
}

void AnswerCache::set_tag(std::string_view tag) {
  if (tag.size() > kMaxTagBytes) check_range("the tag's length", tag.size(), 0, kMaxTagBytes);
  settings_.tag = tag;
}

[[gnu::flatten]] void AnswerCache::answer_alone(Lookup& lookup, const Time* given_time) noexcept {
  arena::LookupPrefetcher prefetcher = begin(lookup);
  Time now = 0;
  PlainReply reply;
  handle_.prefetch(prefetcher, expected_entry(lookup.query.type), [&] {
    now = given_time != nullptr ? *given_time : current_time();
    reply = start_reply(lookup);
  });
  finish(lookup, prefetcher, reply, now);
}

[[gnu::flatten]] void AnswerCache::answer(std::span<Lookup> lookups, Time now) noexcept {
  while (lookups.size() > 1) {
    const std::span<Lookup> batch = lookups.first(std::min(lookups.size(), prefetchers_.size()));
    for (std::size_t i = 0; i < batch.size(); ++i) prefetchers_[i] = begin(batch[i]);
    handle_.prefetch({prefetchers_.data(), batch.size()});
    for (std::size_t i = 0; i < batch.size(); ++i) finish(batch[i], prefetchers_[i], start_reply(batch[i]), now);
    lookups = lookups.subspan(batch.size());
  }
  if (!lookups.empty()) answer_alone(lookups.front(), &now);
}

void AnswerCache::answer_stale(Lookup& lookup, Time now) noexcept {
  lookup.reply_bytes = 0;
  lookup.has_stale = false;
  // Among several variants, any fresh answer is better than the closest stale one.
  if (settings_.subnets && search(lookup, now, Staleness::refuse)) return;
  search(lookup, now, Staleness::accept);
}

// The first key to try: the scope list for a client with a subnet, else the answer itself.
inline arena::LookupPrefetcher AnswerCache::begin(Lookup& lookup) noexcept {
  lookup.reply_bytes = 0;
  lookup.has_stale = false;
  const SubnetScope subnet_scope = uses_subnet(lookup.subnet) ? SubnetScope::scope_list : SubnetScope::no_subnet;
  lookup.key.assign(lookup.query, {lookup.query.checking_disabled(), settings_.tag, subnet_scope});
  lookup.hash = handle_.hash(lookup.key.bytes());
  return arena::LookupPrefetcher(lookup.hash);
}

inline PlainReply AnswerCache::start_reply(const Lookup& lookup) const noexcept {
  PlainReply reply;
  reply.start(lookup.query, lookup.transport, settings_.max_udp_bytes, lookup.out);
  return reply;
}

inline void AnswerCache::finish(Lookup& lookup, const arena::LookupPrefetcher& prefetcher, const PlainReply& reply,
                                Time now) noexcept {
  bool hit = false;
  if (settings_.subnets) {
    hit = search(lookup, now, Staleness::refuse);
  } else if (const arena::Entry* entry = handle_.find(lookup.key.bytes(), prefetcher, now)) {
    hit = serve_plain(lookup, *entry, reply, now) || serve(lookup, *entry, 0, now, Staleness::refuse);
  }
  hit ? handle_.count_hit(lookup.hash) : handle_.count_miss();
}

bool AnswerCache::search(Lookup& lookup, Time now, Staleness staleness) noexcept {
  return for_each_variant(lookup.query, lookup.subnet, now, [&](const Variant& variant) {
    lookup.key.assign(lookup.query, variant);
    lookup.hash = handle_.hash(lookup.key.bytes());
    const arena::Entry* entry = handle_.find(lookup.key.bytes(), lookup.hash, now);
    if (entry == nullptr) return false;
    // The reply to a client that sent no subnet has no scope to tell.
    if (!lookup.query.subnet && serve_plain(lookup, *entry, start_reply(lookup), now)) return true;
    return serve(lookup, *entry, variant.scope(), now, staleness);
  });
}

// Visits the variants that may serve a client, the closest first (RFC 7871 section 7.3.2), until one returns true.
template <typename Visitor>
bool AnswerCache::for_each_variant(const Query& query, const std::optional<Subnet>& source, Time now,
                                   const Visitor& visitor) {
  const auto variant = [&](SubnetScope subnet_scope, const Subnet& subnet = {}) {
    return Variant{query.checking_disabled(), settings_.tag, subnet_scope, subnet};
  };
  if (!uses_subnet(source)) {
    return visitor(variant(SubnetScope::no_subnet)) || (settings_.subnets && visitor(variant(SubnetScope::everyone)));
  }
  const Key list_key(query, variant(SubnetScope::scope_list));
  const arena::KeyHash list_hash = handle_.hash(list_key.bytes());
  if (const arena::Entry* list = handle_.find(list_key.bytes(), list_hash, now)) {
    handle_.warm(list_hash);
    const ScopeList::Candidates candidates = ScopeList::candidates(list->value(), *source);
    if (candidates.exact && visitor(variant(SubnetScope::exact_subnet, *source))) return true;
    for (unsigned length = source->length; length > 0; --length) {
      if (candidates.lengths[length] && visitor(variant(SubnetScope::subnet, source->cut_to(length)))) return true;
    }
  }
  return visitor(variant(SubnetScope::everyone));
}

// False for anything but the usual case, which serve() then takes.
inline bool AnswerCache::serve_plain(Lookup& lookup, const arena::Entry& entry, const PlainReply& reply,
                                     Time now) noexcept {
  if (!Answer::is_plain(entry.value())) return false;
  const std::optional<Answer> answer = Answer::parse(entry.value(), entry.discard_at());
  if (!answer || answer->dnssec_level < dnssec_level_of(lookup.query) || !answer->fresh_at(now)) return false;
  return conclude(lookup, *answer, entry.heat(), reply.finish(lookup.query, *answer, now, random_.next()));
}

bool AnswerCache::serve(Lookup& lookup, const arena::Entry& entry, std::uint8_t scope, Time now,
                        Staleness staleness) noexcept {
  const std::optional<Answer> answer = Answer::parse(entry.value(), entry.discard_at());
  if (!answer || answer->dnssec_level < dnssec_level_of(lookup.query)) return false;

  ReplyOptions options{lookup.transport, settings_.max_udp_bytes, random_.next()};
  if (settings_.subnets) options.scope = scope;
  if (!answer->fresh_at(now)) {
    if (now - answer->expires_at >= settings_.policy.stale_seconds) return false;
    lookup.has_stale = true;
    if (staleness == Staleness::refuse) return false;
    options.stale = true;
  }
  return conclude(lookup, *answer, entry.heat(), write_reply(lookup.query, *answer, now, options, lookup.out));
}

Ticket AnswerCache::ticket(const Query& query, const std::optional<Subnet>& subnet) noexcept {
  return {handle_.epoch(), query.checking_disabled(), dnssec_level_of(query),
          settings_.subnets ? subnet : std::nullopt};
}

Stored AnswerCache::store(const Ticket& ticket, Bytes response, Time received_at) {
  static const Encoded for_another_subnet{.cacheability = Cacheability::malformed};
  Policy policy = settings_.policy;
  if (ticket.second_hand) policy.min_ttl = 0;
  const Encoded& encoded = encoder_.encode(response, ticket.asked, policy, received_at);
  const std::optional<Subnet>& echoed = encoded.query.subnet;
  // RFC 7871 section 7.3. A subnet that we never sent is harmless only if the answer does not depend on it.
  const bool was_sent = ticket.subnet && ticket.fallback == SubnetFallback::none;
  const bool mismatched = was_sent ? echoed != ticket.subnet : encoded.scope != 0;
  if (encoded.has_answer() && echoed && mismatched) return {for_another_subnet};
  return place(ticket, encoded, received_at);
}

Stored AnswerCache::store(Bytes response, Time received_at) {
  const Encoded& encoded = encoder_.encode(response, DnssecLevel::ad_bit, settings_.policy, received_at);
  const Ticket ticket{handle_.epoch(), encoded.query.checking_disabled(), DnssecLevel::ad_bit, encoded.query.subnet};
  return place(ticket, encoded, received_at);
}

Stored AnswerCache::place(const Ticket& ticket, const Encoded& encoded, Time now) {
  Stored stored{encoded, false, variant_for(ticket, encoded.scope)};
  if (!encoded.supersedes()) return stored;
  if (encoded.cacheability == Cacheability::cacheable) {
    const bool is_scoped = stored.variant.subnet.length != 0;
    if (!is_scoped || list_scope(encoded, stored.variant, ticket.epoch, now)) {
      const Key key(encoded.query, stored.variant);
      stored.queued = handle_.insert({key.bytes(), encoded.value, encoded.discard_at}, ticket.epoch);
    }
  }
  if (!stored.queued || settings_.subnets) erase_superseded(ticket, stored, now);
  return stored;
}

// RFC 7871 section 7.3.1.
Variant AnswerCache::variant_for(const Ticket& ticket, std::uint8_t scope) const noexcept {
  Variant variant{ticket.checking_disabled, settings_.tag};
  if (ticket.fallback == SubnetFallback::unsupported) variant.subnet_scope = SubnetScope::everyone;
  if (!ticket.subnet || ticket.subnet->length == 0) return variant;
  const Subnet& source = *ticket.subnet;
  if (ticket.fallback == SubnetFallback::refused) scope = source.length;
  const unsigned longest =
      source.family == Subnet::Family::ipv4 ? settings_.max_ipv4_length : settings_.max_ipv6_length;
  variant.subnet_scope = scope == 0                                         ? SubnetScope::everyone
                         : scope > source.length && source.length < longest ? SubnetScope::exact_subnet
                                                                            : SubnetScope::subnet;
  if (scope != 0) variant.subnet = source.cut_to(scope);
  return variant;
}

// False if the name has its share of subnets. Refusing the new one, not evicting an old, bounds the overshoot of racing
// workers: once any of them has filled the list, all stop.
bool AnswerCache::list_scope(const Encoded& encoded, const Variant& variant, arena::Epoch epoch, Time now) {
  const Key key(encoded.query, {variant.checking_disabled, variant.tag, SubnetScope::scope_list});
  const Seconds stale_seconds = settings_.policy.stale_seconds;
  ScopeList list;
  if (const arena::Entry* entry = handle_.find(key.bytes(), now)) {
    list.merge(entry->value(), entry->discard_at(), now - stale_seconds);
  }
  if (!handle_.has_queued() || queued_lists_.size() > kMaxSubnetsPerName) queued_lists_.clear();
  QueuedList& queued = queued_lists_[std::string(as_text(key.bytes()))];
  list.merge(text_bytes(queued.value), queued.discard_at, now - stale_seconds);

  const ScopeList::Member member{variant.subnet_scope, variant.subnet, encoded.answer().expires_at};
  while (!list.contains(member) && list.size() >= settings_.max_subnets) {
    const std::optional<ScopeList::Member> expired = list.take_expired(now);
    if (!expired) return false;
    handle_.erase(
        Key(encoded.query, {variant.checking_disabled, variant.tag, expired->subnet_scope, expired->subnet}).bytes());
  }
  list.put(member);
  queued.discard_at = list.last_expiry() + stale_seconds;
  queued.value = list.encode(queued.discard_at);
  return handle_.insert({key.bytes(), text_bytes(queued.value), queued.discard_at}, epoch);
}

// Older entries must not hide this answer from the client that asked, or come back stale in its place.
void AnswerCache::erase_superseded(const Ticket& ticket, const Stored& stored, Time now) {
  Query query = stored.encoded.query;
  query.flags = ticket.checking_disabled ? flag::kCheckingDisabled : 0;
  const Key own_key(query, stored.variant);
  for_each_variant(query, ticket.subnet, now, [&](const Variant& variant) {
    const Key key(query, variant);
    const bool is_own = same_bytes(key.bytes(), own_key.bytes());
    const arena::Entry* entry = is_own && stored.queued ? nullptr : handle_.find(key.bytes(), now);
    if (!entry) return false;
    const std::optional<Answer> answer = Answer::parse(entry->value(), entry->discard_at());
    // A wider entry that is still fresh is right for other clients.
    const bool serves_others = !is_own && answer && answer->fresh_at(now) && is_wider(variant, stored.variant);
    if (!serves_others) handle_.erase(key.bytes());
    return false;
  });
}

}  // namespace larder::dns
