#include "client/resolver/worker/responder.hpp"

#include <cassert>

#include "client/resolver/extended_errors.hpp"

namespace larder::resolver {
namespace {

constexpr dns::ExtendedError kMalformedQuery{ede::kOther, "malformed query"};

}  // namespace

Responder::Responder(const Setup& setup, dns::AnswerCache& cache, MissHandler& misses, WorkerStatus& status,
                     ReplyRecorder& recorder)
    : setup_(setup), cache_(cache), misses_(misses), recorder_(recorder), admission_(setup, status) {
  for (dns::Lookup& lookup : lookups_) lookup.accepts_stale = misses.serves_stale_at_once();
}

void Responder::respond(std::span<Request> requests) {
  assert(requests.size() <= kMaxBatch);
  std::array<Request*, kMaxBatch> looked_up;
  std::size_t count = 0;
  now_ = current_time();
  for (Request& request : requests) {
    request.reply_bytes = 0;
    request.deferred = false;
    if (prepare_lookup(request, lookups_[count])) looked_up[count++] = &request;
  }

  cache_.answer(std::span(lookups_.data(), count), now_);

  for (std::size_t i = 0; i < count; ++i) {
    const dns::Lookup& lookup = lookups_[i];
    Request& request = *looked_up[i];
    if (lookup.reply_bytes == 0) {
      request.deferred = true;
      misses_.add(lookup, request.client);
    } else {
      finish_hit(request, lookup);
    }
  }
}

inline void Responder::finish_hit(Request& request, const dns::Lookup& hit) {
  const ReplySource source = source_of(hit, now_);
  if (source == ReplySource::stale) misses_.count_miss();
  const std::optional<Crossing> crossing = boundaries_.first_crossing(hit.query, request.out.first(hit.reply_bytes));
  if (!crossing) [[likely]] {
    reply(request, hit.reply_bytes, hit.query, rcode_of(request.out), source, kNoDetails);
  } else if (crossing->is_blocked) {
    answer_with(request, hit.query, kBlockedAnswer, crossing->target.bytes());
  } else {
    request.deferred = true;
    misses_.follow(hit, request.client, *crossing, source);
  }
  misses_.note_hit(hit, request.client, now_);
}

// Parses a request. Returns true if `lookup` is ready for the cache, or false if the request is already dealt with.
bool Responder::prepare_lookup(Request& request, dns::Lookup& lookup) {
  const dns::Query& query = lookup.query;
  const std::optional<dns::Rcode> rcode = dns::parse_query(request.message, lookup.query);
  if (!rcode) return false;
  if (admission_.is_on() && !admit(request, query)) return false;
  if (!setup_.config.allow.contains(request.client.address)) {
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
  if (local_.may_have(query)) {
    if (const std::optional<LocalAnswer> answer = local_.find(query)) {
      answer_with(request, query, *answer, query.name());
      return false;
    }
  }
  lookup.transport = request.client.size_limit;
  lookup.out = request.out;
  return true;
}

// Returns true if the query is to be served. Otherwise it has its reply, or gets none.
bool Responder::admit(Request& request, const dns::Query& query) {
  using enum Admission::Verdict;
  switch (admission_.judge(request.client, query, request.message)) {
    case serve: return true;
    case drop: recorder_.add_dropped(request.client, query, now_); break;
    case truncate:
      reject(request, query, dns::Rcode::noerror, std::nullopt);
      dns::write16(&request.out[2], dns::read16(&request.out[2]) | dns::flag::kTruncated);
      break;
    case bad_cookie: reject(request, query, dns::Rcode::badcookie, std::nullopt); break;
    case refuse: reject(request, query, dns::Rcode::refused, dns::ExtendedError{ede::kProhibited, "rate limit"}); break;
    case malformed_cookie:
      reject(request, query, dns::Rcode::formerr, dns::ExtendedError{ede::kOther, "malformed cookie"});
      break;
    case cookie_only: reject(request, query, dns::Rcode::noerror, std::nullopt); break;
  }
  return false;
}

// The answer is for `name`, which is the query's or the target of one of its aliases.
void Responder::answer_with(Request& request, const dns::Query& query, const LocalAnswer& answer, Bytes name) {
  const dns::ReplyOptions options = reply_options(request.client, setup_.config.cache.subnets);
  reply(request, write_local_reply(query, answer, options, request.out), query, answer.rcode, source_of(answer),
        details_of(answer, name));
}

void Responder::reject(Request& request, const dns::Query& query, dns::Rcode rcode,
                       const std::optional<dns::ExtendedError>& error) {
  const dns::ReplyOptions options = reply_options(request.client, setup_.config.cache.subnets, error);
  reply(request, dns::write_error(query, rcode, options, request.out), query, rcode, ReplySource::rejected,
        {.error = error});
}

}  // namespace larder::resolver
