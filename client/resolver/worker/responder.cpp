#include "client/resolver/worker/responder.hpp"

#include <cassert>

#include "client/lib/answers/refresh_ahead.hpp"
#include "client/resolver/extended_errors.hpp"

namespace larder::resolver {
namespace {

constexpr Seconds kHostsTtl = 60;
constexpr Seconds kMinimalAnyTtl = 3600;
constexpr dns::ExtendedError kMalformedQuery{ede::kOther, "malformed query"};

}  // namespace

Responder::Responder(const Setup& setup, dns::AnswerCache& cache, MissHandler& misses, ReplyCounters& counters,
                     QueryLog& log)
    : setup_(setup),
      cache_(cache),
      misses_(misses),
      counters_(counters),
      log_(log),
      has_local_data_(!setup.hosts.empty() || setup.block_list.size() != 0) {}

void Responder::respond(std::span<Request> requests) {
  assert(requests.size() <= kMaxBatch);
  std::array<Request*, kMaxBatch> looked_up;
  std::size_t count = 0;
  for (Request& request : requests) {
    request.reply_bytes = 0;
    request.deferred = false;
    if (prepare_lookup(request, lookups_[count])) looked_up[count++] = &request;
  }

  const Time now = current_time();
  cache_.answer(std::span(lookups_.data(), count), now);

  for (std::size_t i = 0; i < count; ++i) {
    const dns::Lookup& lookup = lookups_[i];
    Request& request = *looked_up[i];
    if (lookup.reply_bytes == 0) {
      request.deferred = true;
      misses_.add(lookup, request.client);
      continue;
    }
    request.reply_bytes = lookup.reply_bytes;
    record(request.client, lookup.query, rcode_of(request.out), ReplySource::cache);
    if (setup_.config.prefetch && dns::RefreshAhead::claim(cache_.handle(), lookup, now)) misses_.refresh(lookup);
  }
}

// Parses a request. Returns true if `lookup` is ready for the cache, or false if the request is already dealt with.
bool Responder::prepare_lookup(Request& request, dns::Lookup& lookup) {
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
    lookup.subnet = dns::upstream_subnet(setup_.config.cache, query, request.client.address.ip());
  }
  if (has_local_data_ && answer_locally(request, query)) return false;
  if (query.type == dns::Type::any) {
    // A query for ANY gets one synthetic HINFO record (RFC 8482 section 4.2).
    static const LocalRecord minimal{dns::Type::hinfo, std::string("\7RFC8482\0", 9)};
    answer_with(request, query, {&minimal, 1}, kMinimalAnyTtl);
    return false;
  }
  lookup.transport = request.client.size_limit;
  lookup.out = request.out;
  return true;
}

// A name in a hosts file is answered even if a list blocks it, which lets the operator make exceptions.
bool Responder::answer_locally(Request& request, const dns::Query& query) {
  const LowerName name(query.name());
  if (const std::vector<LocalRecord>* records = setup_.hosts.find(name)) {
    answer_with(request, query, *records, kHostsTtl);
    return true;
  }
  if (!setup_.block_list.blocks(name)) return false;
  reject(request, query, dns::Rcode::nxdomain, dns::ExtendedError{ede::kBlocked}, ReplySource::blocked);
  return true;
}

void Responder::answer_with(Request& request, const dns::Query& query, std::span<const LocalRecord> records,
                            Seconds ttl) {
  const dns::ReplyOptions options = reply_options(request.client, setup_.config.cache.subnets);
  request.reply_bytes = write_local_reply(query, records, ttl, options, request.out);
  record(request.client, query, dns::Rcode::noerror, ReplySource::local);
}

void Responder::reject(Request& request, const dns::Query& query, dns::Rcode rcode,
                       std::optional<dns::ExtendedError> error, ReplySource source) {
  const dns::ReplyOptions options = reply_options(request.client, setup_.config.cache.subnets, error);
  request.reply_bytes = dns::write_error(query, rcode, options, request.out);
  record(request.client, query, rcode, source);
}

}  // namespace larder::resolver
