#include "client/resolver/worker/responder.hpp"

namespace larder::resolver {
namespace {

constexpr Seconds kHostsTtl = 60;
constexpr Seconds kMinimalAnyTtl = 3600;
constexpr dns::ExtendedError kMalformedQuery{ede::kOther, "malformed query"};

}  // namespace

Responder::Responder(const Setup& setup, dns::AnswerCache& cache, Misses& misses, Journal& journal)
    : setup_(setup),
      cache_(cache),
      misses_(misses),
      journal_(journal),
      has_local_data_(!setup.hosts.empty() || setup.block_list.size() != 0) {}

void Responder::respond(std::span<Request> requests) {
  std::array<Request*, kMaxBatch> askers;
  std::size_t count = 0;
  for (Request& request : requests) {
    request.reply_bytes = 0;
    request.deferred = false;
    if (screen(request, lookups_[count])) askers[count++] = &request;
  }

  const Time now = current_time();
  cache_.answer(std::span(lookups_.data(), count), now);

  for (std::size_t i = 0; i < count; ++i) {
    const dns::Lookup& lookup = lookups_[i];
    Request& request = *askers[i];
    if (lookup.reply_bytes == 0) {
      request.deferred = true;
      misses_.add(lookup, request.client);
      continue;
    }
    request.reply_bytes = lookup.reply_bytes;
    journal_.record(request.client, lookup.query, rcode_of(request.out), Source::cache);
    if (setup_.config.prefetch && Prefetch::is_near(lookup, now) && setup_.prefetch.claim(lookup, now)) {
      misses_.refresh(lookup);
    }
  }
}

// Deals with all that is not for the cache. True if `lookup` is ready for it.
bool Responder::screen(Request& request, dns::Lookup& lookup) {
  const dns::Query& query = lookup.query;
  const std::optional<dns::Rcode> rcode = dns::parse_query(request.message, lookup.query);
  if (!rcode) return false;
  if (!allows(request.client.address)) {
    reject(request, query, dns::Rcode::refused, dns::ExtendedError{ede::kProhibited});
    return false;
  }
  if (*rcode != dns::Rcode::noerror) {
    const bool is_malformed = *rcode == dns::Rcode::formerr;
    reject(request, query, *rcode, is_malformed ? kMalformedQuery : dns::ExtendedError{ede::kNotSupported});
    return false;
  }
  if (setup_.config.cache.subnets) {
    if (query.has_bad_subnet) {
      reject(request, query, dns::Rcode::formerr, dns::ExtendedError{ede::kOther, "malformed client subnet"});
      return false;
    }
    lookup.subnet = subnet_for(query, request.client.address);
  }
  if (has_local_data_ && answer_locally(request, query)) return false;
  if (query.type == dns::Type::any) {
    // RFC 8482 section 4.2.
    static const LocalRecord minimal{dns::Type::hinfo, std::string("\7RFC8482\0", 9)};
    answer_with(request, query, {&minimal, 1}, kMinimalAnyTtl);
    return false;
  }
  lookup.transport = request.client.transport;
  lookup.out = request.out;
  return true;
}

// A name in a hosts file is answered even if a list blocks it: that is how to make an exception.
bool Responder::answer_locally(Request& request, const dns::Query& query) {
  const LowerName name(query.name());
  if (const std::vector<LocalRecord>* records = setup_.hosts.find(name)) {
    answer_with(request, query, *records, kHostsTtl);
    return true;
  }
  if (!setup_.block_list.blocks(name)) return false;
  reject(request, query, dns::Rcode::nxdomain, dns::ExtendedError{ede::kBlocked}, Source::blocked);
  return true;
}

void Responder::answer_with(Request& request, const dns::Query& query, std::span<const LocalRecord> records,
                            Seconds ttl) {
  const dns::ReplyOptions options = reply_options(request.client, setup_.config.cache.subnets);
  request.reply_bytes = write_local_reply(query, records, ttl, options, request.out);
  journal_.record(request.client, query, dns::Rcode::noerror, Source::local);
}

void Responder::reject(Request& request, const dns::Query& query, dns::Rcode rcode,
                       std::optional<dns::ExtendedError> error, Source source) {
  const dns::ReplyOptions options = reply_options(request.client, setup_.config.cache.subnets, error);
  request.reply_bytes = dns::write_error(query, rcode, options, request.out);
  journal_.record(request.client, query, rcode, source);
}

// RFC 7871 section 7.1. A client's /0 goes upstream as it is, so that no server adds our address in its place.
std::optional<dns::Subnet> Responder::subnet_for(const dns::Query& query, const Address& client) const noexcept {
  const dns::Settings& settings = setup_.config.cache;
  if (!query.subnet && non_public_.contains(client)) return std::nullopt;
  const dns::Subnet subnet = query.subnet ? *query.subnet : dns::Subnet::of(client.ip(), client.is_v6() ? 128 : 32);
  return subnet.cut_to(subnet.family == dns::Subnet::Family::ipv4 ? settings.max_ipv4_length
                                                                  : settings.max_ipv6_length);
}

}  // namespace larder::resolver
