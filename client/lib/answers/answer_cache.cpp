#include "client/lib/answers/answer_cache.hpp"

#include "arena/support/base/error.hpp"
#include "client/lib/answers/profile.hpp"
#include "client/lib/dns/usual_reply.hpp"

namespace larder::dns {
namespace {

DnssecLevel dnssec_level_of(const Query& query) noexcept {
  return query.dnssec_ok ? DnssecLevel::dnssec : query.understands_ad() ? DnssecLevel::ad_bit : DnssecLevel::records;
}

arena::Expect expected_entry(Type type) noexcept {
  const bool is_long = type == Type::txt || type == Type::dnskey;
  return is_long ? arena::Expect::long_entry : arena::Expect::short_entry;
}

// Returns whether the entry holds an answer that is fresh and has all that the query asks for.
bool read_fresh_answer(const arena::Entry& entry, const Query& query, Time now, Answer& answer) noexcept {
  return answer.read(entry.value(), entry.discard_at()) && answer.dnssec_level >= dnssec_level_of(query) &&
         answer.fresh_at(now);
}

// Returns what `write(out)` does. A writer may find that an answer is malformed only after it has written part of the
// reply. That must not destroy the caller's query, so the reply is then built in `scratch` and copied.
template <typename Write>
std::size_t write_sparing_query(const Lookup& lookup, MutableBytes scratch, const Write& write) noexcept {
  const std::size_t size =
      write(lookup.out_holds_query ? scratch.first(std::min(lookup.out.size(), scratch.size())) : lookup.out);
  if (lookup.out_holds_query) copy_bytes(lookup.out.data(), scratch.first(size));
  return size;
}

// Returns whether a reply was written, which makes the lookup a hit.
bool record_reply(Lookup& lookup, const Answer& answer, arena::Heat heat, std::size_t reply_bytes) noexcept {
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
  check_range("the number of subnets for a name", settings.max_subnets, 1, ScopeLists::kMaxSubnetsPerName);
  check_range("the budget for renewals", settings.prefetch_budget, 0, kMaxPrefetchBudget);
  settings_ = std::move(settings);
  describe_to_server();
}

void AnswerCache::set_tag(std::string_view tag) {
  if (tag.size() > kMaxTagBytes) check_range("the tag's length", tag.size(), 0, kMaxTagBytes);
  if (tag == settings_.tag) return;
  settings_.tag = tag;
  if (!settings_.upstreams.empty() || settings_.prefetch_budget != 0) describe_to_server();
}

void AnswerCache::describe_to_server() {
  handle_.describe(settings_.policy.stale_seconds, settings_.upstreams.empty() ? "" : Profile::encode(settings_));
  const std::uint64_t seed = upstreams_id(settings_.upstreams) + (settings_.passes_dnssec_ok ? 1 : 0);
  const auto group = static_cast<std::uint32_t>(hash_bytes(text_bytes(settings_.tag), seed));
  handle_.set_renewal_terms({group, settings_.prefetch_budget});
}

// Each store replaces the name's stale copy too, so it must keep the answer for as long as any reader wants.
Policy AnswerCache::storing_policy() noexcept {
  Policy policy = settings_.policy;
  policy.stale_seconds = std::min(std::max(policy.stale_seconds, handle_.stale_window()), kMaxStaleSeconds);
  return policy;
}

[[gnu::flatten]] Time AnswerCache::answer_one(Lookup& lookup, const Time* given_time) noexcept {
  arena::LookupPrefetcher prefetcher = begin(lookup);
  Time now = 0;
  // Reading the clock costs nothing while the CPU waits for the bucket.
  handle_.prefetch(prefetcher, expected_entry(lookup.query.type),
                   [&] { now = given_time != nullptr ? *given_time : current_time(); });
  finish(lookup, prefetcher, now);
  return now;
}

[[gnu::flatten]] void AnswerCache::answer(std::span<Lookup> lookups, Time now) noexcept {
  while (lookups.size() > 1) {
    const std::span<Lookup> batch = lookups.first(std::min(lookups.size(), prefetchers_.size()));
    for (std::size_t i = 0; i < batch.size(); ++i) prefetchers_[i] = begin(batch[i]);
    handle_.prefetch({prefetchers_.data(), batch.size()});
    for (std::size_t i = 0; i < batch.size(); ++i) finish(batch[i], prefetchers_[i], now);
    lookups = lookups.subspan(batch.size());
  }
  if (!lookups.empty()) answer_one(lookups.front(), &now);
}

void AnswerCache::answer_again(Lookup& lookup, Time now) noexcept {
  lookup.reply_bytes = 0;
  lookup.has_stale = false;
  // When several variants could serve, any fresh answer is better than the narrowest stale one.
  if (!search_variants(lookup, now, Staleness::refuse) && lookup.has_stale && lookup.accepts_stale) {
    search_variants(lookup, now, Staleness::accept);
  }
}

void AnswerCache::answer_stale(Lookup& lookup, Time now) noexcept {
  const bool accepted = std::exchange(lookup.accepts_stale, true);
  answer_again(lookup, now);
  lookup.accepts_stale = accepted;
}

void AnswerCache::answer_from(Lookup& lookup, const Answer& answer, std::uint8_t scope, Time now) noexcept {
  lookup.heat = 0;
  write_general_reply(lookup, answer, scope, now, false);
}

// Works out the first key to try. That is the scope list for a client with a subnet, and else the answer itself.
inline arena::LookupPrefetcher AnswerCache::begin(Lookup& lookup) noexcept {
  lookup.reply_bytes = 0;
  lookup.has_stale = false;
  const SubnetScope subnet_scope =
      uses_subnet(settings_, lookup.subnet) ? SubnetScope::scope_list : SubnetScope::no_subnet;
  lookup.key.assign(lookup.query, settings_.variant_of(lookup.query).with(subnet_scope));
  lookup.hash = handle_.hash(lookup.key.bytes());
  return arena::LookupPrefetcher(lookup.hash);
}

inline void AnswerCache::finish(Lookup& lookup, const arena::LookupPrefetcher& prefetcher, Time now) noexcept {
  bool hit = false;
  if (settings_.subnets) {
    hit = search_variants(lookup, now, Staleness::refuse);
  } else if (const arena::Entry* entry = handle_.find(lookup.key.bytes(), prefetcher, now)) {
    hit = serve_quickly(lookup, *entry, now) || serve(lookup, *entry, 0, now, Staleness::refuse);
  }
  if (!hit && lookup.has_stale && lookup.accepts_stale) hit = search_variants(lookup, now, Staleness::accept);
  hit ? handle_.count_hit(lookup.hash) : handle_.count_miss(lookup.hash);
}

bool AnswerCache::search_variants(Lookup& lookup, Time now, Staleness staleness) noexcept {
  const Variant base = settings_.variant_of(lookup.query);
  return scope_lists_.for_each_variant(lookup.query, base, lookup.subnet, now, [&](const Variant& variant) {
    lookup.key.assign(lookup.query, variant);
    lookup.hash = handle_.hash(lookup.key.bytes());
    const arena::Entry* entry = handle_.find(lookup.key.bytes(), lookup.hash, now);
    if (entry == nullptr) return false;
    // The quick writers add no subnet option, so they suit only a client that sent none.
    if (!lookup.query.subnet && serve_quickly(lookup, *entry, now)) return true;
    return serve(lookup, *entry, variant.scope(), now, staleness);
  });
}

// Writes the reply for an answer that is fresh, fits, and needs no EDNS option. If it returns false, use serve().
inline bool AnswerCache::serve_quickly(Lookup& lookup, const arena::Entry& entry, Time now) noexcept {
  return Answer::is_plain(entry.value()) ? serve_plain(lookup, entry, now) : serve_usual(lookup, entry, now);
}

[[gnu::flatten]] bool AnswerCache::serve_plain(Lookup& lookup, const arena::Entry& entry, Time now) noexcept {
  Answer answer;
  if (!read_fresh_answer(entry, lookup.query, now, answer) || answer.plain_count == 0) return false;
  const ReplyOptions options{lookup.transport, settings_.max_udp_bytes, random_.next()};
  return record_reply(lookup, answer, entry.heat(), write_plain_reply(lookup.query, answer, now, options, lookup.out));
}

[[gnu::flatten]] bool AnswerCache::serve_usual(Lookup& lookup, const arena::Entry& entry, Time now) noexcept {
  static_assert(arena::EntryBuffer::kSlackBytes >= kUsualSlackBytes);
  Answer answer;
  if (!read_fresh_answer(entry, lookup.query, now, answer) || answer.plain_count != 0) return false;
  const ReplyOptions options{lookup.transport, settings_.max_udp_bytes, random_.next()};
  const auto write = [&](MutableBytes out) { return write_usual_reply(lookup.query, answer, now, options, out); };
  return record_reply(lookup, answer, entry.heat(), write_sparing_query(lookup, scratch_reply_, write));
}

bool AnswerCache::serve(Lookup& lookup, const arena::Entry& entry, std::uint8_t scope, Time now,
                        Staleness staleness) noexcept {
  const std::optional<Answer> answer = Answer::parse(entry.value(), entry.discard_at());
  if (!answer || answer->dnssec_level < dnssec_level_of(lookup.query)) return false;
  const bool stale = !answer->fresh_at(now);
  if (stale) {
    if (now - answer->expires_at >= settings_.policy.stale_seconds) return false;
    lookup.has_stale = true;
    if (staleness == Staleness::refuse) return false;
  }
  lookup.heat = entry.heat();
  return write_general_reply(lookup, *answer, scope, now, stale);
}

bool AnswerCache::write_general_reply(Lookup& lookup, const Answer& answer, std::uint8_t scope, Time now,
                                      bool stale) noexcept {
  ReplyOptions options{lookup.transport, settings_.max_udp_bytes, random_.next()};
  options.stale = stale;
  if (settings_.subnets) options.scope = reply_scope(lookup.query, std::max(scope, lookup.least_scope));
  const auto write = [&](MutableBytes out) { return write_reply(lookup.query, answer, now, options, out); };
  return record_reply(lookup, answer, lookup.heat, write_sparing_query(lookup, scratch_reply_, write));
}

Ticket AnswerCache::ticket(const Query& query, const std::optional<Subnet>& subnet) noexcept {
  return {.epoch = handle_.epoch(),
          .checking_disabled = query.checking_disabled(),
          .asked = dnssec_level_of(query),
          .subnet = settings_.subnets ? subnet : std::nullopt,
          .without_do = settings_.variant_of(query).without_do};
}

SubnetFallback AnswerCache::check_subnet(const Subnet& sent, Bytes response, Time received_at) {
  return subnet_fallback_for(sent, encoder_.encode(response, DnssecLevel::dnssec, settings_.policy, received_at));
}

Stored AnswerCache::store(const Ticket& ticket, Bytes response, Time received_at) {
  static const Encoded for_another_subnet{.cacheability = Cacheability::malformed};
  Policy policy = storing_policy();
  if (ticket.second_hand) policy.min_ttl = 0;
  const Encoded& encoded = encoder_.encode(response, ticket.asked, policy, received_at);
  if (encoded.has_answer() && is_for_another_subnet(ticket, encoded)) return {for_another_subnet};
  return insert(ticket, encoded, received_at);
}

Stored AnswerCache::store(Bytes response, Time received_at) {
  const Encoded& encoded = encoder_.encode(response, DnssecLevel::ad_bit, storing_policy(), received_at);
  Ticket echoed = ticket(encoded.query);
  echoed.subnet = encoded.query.subnet;
  return insert(echoed, encoded, received_at);
}

bool AnswerCache::store_unfinished(const Ticket& ticket, const Encoded& unfinished, Time received_at) {
  Answer answer = unfinished.answer();
  if (unfinished.cacheability != Cacheability::no_soa || answer.rcode != Rcode::noerror || answer.ttl == 0)
    return false;
  answer.stale_seconds = storing_policy().stale_seconds;
  std::vector<std::uint8_t> value(Answer::kMaxFieldBytes + answer.errors.size() + answer.records.size());
  Encoded kept = unfinished;
  kept.cacheability = Cacheability::cacheable;
  kept.value = {value.data(), copy_bytes(answer.write_fields(value.data()), answer.records)};
  kept.discard_at = answer.expires_at + answer.stale_seconds;
  return insert(ticket, kept, received_at).queued;
}

Stored AnswerCache::insert(const Ticket& ticket, const Encoded& encoded, Time now) {
  Stored stored{encoded, false, variant_for(settings_, ticket, encoded.scope)};
  if (!encoded.supersedes()) return stored;
  const Key key(encoded.query, stored.variant);
  // An answer for a subnet cannot be renewed, since its key does not say which subnet went upstream.
  const bool is_renewable = settings_.prefetch_budget != 0 && stored.variant.subnet_scope == SubnetScope::no_subnet;
  const bool is_cacheable = encoded.cacheability == Cacheability::cacheable;
  if (is_renewable) renewals_.record_response(key.bytes(), is_cacheable ? encoded.answer().expires_at : 0);
  const bool is_scoped = stored.variant.subnet.length != 0;
  if (is_cacheable && (!is_scoped || scope_lists_.add(encoded, stored.variant, ticket.epoch, now)))
    stored.queued = handle_.insert({key.bytes(), encoded.value, encoded.discard_at}, ticket.epoch, is_renewable);
  if (!stored.queued || settings_.subnets) erase_superseded(ticket, stored, now);
  return stored;
}

// Erases the older answers that would hide this one from the client that asked, or come back stale in its place.
void AnswerCache::erase_superseded(const Ticket& ticket, const Stored& stored, Time now) {
  const Query& query = stored.encoded.query;
  const Key own_key(query, stored.variant);
  scope_lists_.for_each_variant(query, stored.variant, ticket.subnet, now, [&](const Variant& variant) {
    const Key key(query, variant);
    const bool is_own = same_bytes(key.bytes(), own_key.bytes());
    const arena::Entry* entry = is_own && stored.queued ? nullptr : handle_.find(key.bytes(), now);
    if (!entry) return false;
    const std::optional<Answer> answer = Answer::parse(entry->value(), entry->discard_at());
    // A wider answer that is still fresh is right for other clients.
    const bool serves_others = !is_own && answer && answer->fresh_at(now) && is_wider(variant, stored.variant);
    if (!serves_others) handle_.erase(key.bytes());
    return false;
  });
}

}  // namespace larder::dns
