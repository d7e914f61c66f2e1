// These are the calls for a full resolver.
#include <netinet/in.h>

#include "client/lib/api/miss.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::api {
namespace {

constexpr std::uint32_t kKnownRequestFlags = 2 * LARDER_CHECKING_DISABLED - 1;

// A struct from a later header is taken if all that this version does not know of it is zero.
bool is_readable(const larder_request& request) noexcept {
  if (request.size < sizeof request || (request.flags & ~kKnownRequestFlags) != 0 || request.reserved != 0)
    return false;
  const Bytes unknown(reinterpret_cast<const std::uint8_t*>(&request + 1), request.size - sizeof request);
  return std::ranges::all_of(unknown, [](std::uint8_t byte) { return byte == 0; });
}

// Keeps the ticket. Returns false if the caller has not set the struct's size.
bool clear(larder_result& result) noexcept {
  result.status = LARDER_BAD_ARGUMENT;
  if (result.size < sizeof result) return false;
  result.flags = result.ttl = 0;
  result.reply_size = 0;
  std::fill_n(reinterpret_cast<std::uint8_t*>(&result + 1), result.size - sizeof result, 0);
  return true;
}

// An IPv4 client of an IPv6 socket counts as IPv4.
Bytes ip_of(const sockaddr* address) noexcept {
  if (address == nullptr) return {};
  if (address->sa_family == AF_INET)
    return object_bytes(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr);
  if (address->sa_family != AF_INET6) return {};
  const in6_addr& ip = reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr;
  return Bytes(ip.s6_addr).subspan(IN6_IS_ADDR_V4MAPPED(&ip) ? 12 : 0);
}

[[gnu::noinline]] larder_status read_name(const larder_request& request, MutableBytes room,
                                          dns::Lookup& lookup) noexcept {
  dns::ParsedName name;
  if (request.name == nullptr || request.type > UINT16_MAX) return LARDER_BAD_ARGUMENT;
  if (!name.parse(request.name).empty()) return LARDER_MALFORMED;
  dns::Query& query = lookup.query = dns::Query::about(name.bytes(), static_cast<dns::Type>(request.type));
  if (dns::check_question(query) != dns::Rcode::noerror) return LARDER_UNCACHEABLE;
  if ((request.flags & LARDER_CHECKING_DISABLED) != 0) query.flags |= dns::flag::kCheckingDisabled;
  query.has_edns = true;
  query.dnssec_ok = (request.flags & LARDER_DNSSEC_OK) != 0;
  lookup.transport = dns::Transport::tcp;
  lookup.out = room;
  lookup.out_holds_query = false;
  return LARDER_MISS;
}

// A request that is resumed needs no room for a reply, and takes its subnet from its ticket.
enum class Stage : bool { first, resumed };

// Returns LARDER_MISS if the request is one to look up.
[[gnu::always_inline]] inline larder_status read_request(const larder_request& request, const dns::Settings& settings,
                                                         Stage stage, dns::Lookup& lookup) noexcept {
  if (!is_readable(request)) return LARDER_BAD_ARGUMENT;
  const MutableBytes room(request.reply, request.reply != nullptr ? request.reply_capacity : 0);
  const bool needs_room = request.reply != nullptr || stage == Stage::first;
  if (needs_room && room.size() < LARDER_MIN_REPLY_SIZE) return LARDER_BAD_ARGUMENT;
  lookup.transport = (request.flags & LARDER_OVER_TCP) != 0 ? dns::Transport::tcp : dns::Transport::udp;
  const larder_status status = request.query != nullptr ? read_query({request.query, request.query_size}, room, lookup)
                                                        : read_name(request, room, lookup);
  if (status != LARDER_MISS) return status;
  lookup.accepts_stale = (request.flags & LARDER_ACCEPT_STALE) != 0;
  lookup.subnet.reset();
  if (!settings.subnets || stage == Stage::resumed) return LARDER_MISS;
  lookup.subnet = dns::upstream_subnet(settings, lookup.query, ip_of(request.client));
  return lookup.query.has_bad_subnet ? LARDER_MALFORMED : LARDER_MISS;
}

[[gnu::noinline]] void open_miss(larder_cache& cache, const larder_request& request, dns::Lookup& lookup,
                                 larder_result& result) noexcept {
  result.status = cache.without_exceptions([&] {
    Miss miss(cache, lookup, result);
    lookup.reply_bytes != 0 ? miss.begin_refresh() : miss.begin((request.flags & LARDER_CAN_WAIT) != 0);
    miss.save();
    return result.status;
  });
}

void report(larder_cache& cache, const larder_request& request, dns::Lookup& lookup, Time now,
            larder_result& result) noexcept {
  if (lookup.reply_bytes == 0) return open_miss(cache, request, lookup, result);
  report_reply(lookup, now, result);
  if (lookup.expires_at <= now) result.flags |= LARDER_STALE;
  // A reply that has overwritten its query leaves nothing to refresh with.
  const bool can_refresh = (request.flags & LARDER_CAN_REFRESH) != 0 && !lookup.out_holds_query;
  if (can_refresh && cache.answers.claim_refresh(lookup, now)) {
    result.flags |= LARDER_REFRESH;
    open_miss(cache, request, lookup, result);
  }
}

// The caller's structs may be larger than this version's, so an array's stride is the size that they state.
template <typename Struct>
Struct& element(Struct* first, std::size_t index) noexcept {
  using Byte = std::conditional_t<std::is_const_v<Struct>, const std::uint8_t, std::uint8_t>;
  return *reinterpret_cast<Struct*>(reinterpret_cast<Byte*>(first) + index * first->size);
}

// Takes a miss up again from its ticket, and runs `step(miss)` on it.
template <typename Step>
larder_status resume(larder_cache* cache, const larder_request* request, larder_result* result,
                     const Step& step) noexcept {
  if (result == nullptr || !clear(*result)) return LARDER_BAD_ARGUMENT;
  if (cache == nullptr || request == nullptr) return result->status = LARDER_BAD_ARGUMENT;
  dns::Lookup& lookup = cache->lookups[0];
  if (read_request(*request, cache->answers.settings(), Stage::resumed, lookup) != LARDER_MISS) {
    return result->status = LARDER_BAD_ARGUMENT;
  }
  return result->status = cache->without_exceptions([&] {
    Miss miss(*cache, lookup, *result);
    if (!miss.load()) throw Error("the result's ticket is not for this request's question and the handle's tag");
    step(miss);
    miss.save();
    return result->status;
  });
}

}  // namespace
}  // namespace larder::api

using larder::api::Miss;
using larder::api::Stage;

larder_status larder_find(larder_cache* cache, const larder_request* request, larder_result* result) {
  if (result == nullptr || !larder::api::clear(*result)) return LARDER_BAD_ARGUMENT;
  if (cache == nullptr || request == nullptr) return result->status = LARDER_BAD_ARGUMENT;
  larder::dns::Lookup& lookup = cache->lookups[0];
  result->status = larder::api::read_request(*request, cache->answers.settings(), Stage::first, lookup);
  if (result->status != LARDER_MISS) return result->status;
  const larder::Time now = cache->answers.answer(lookup);
  larder::api::report(*cache, *request, lookup, now, *result);
  return result->status;
}

size_t larder_find_batch(larder_cache* cache, const larder_request* requests, larder_result* results, size_t count) {
  using larder::api::element;
  if (results == nullptr || count == 0) return 0;
  if (results->size < sizeof *results) {
    for (larder_result& result : std::span(results, count)) result.status = LARDER_BAD_ARGUMENT;
    return 0;
  }
  const bool is_usable = cache != nullptr && requests != nullptr && requests->size >= sizeof *requests;
  const larder::Time now = larder::current_time();
  std::size_t hits = 0;
  for (std::size_t next = 0; next < count;) {
    std::array<std::size_t, larder_cache::kBatchSize> owners;
    std::size_t size = 0;
    for (; next < count && size < owners.size(); ++next) {
      larder_result& result = element(results, next);
      const bool is_cleared = result.size == results->size && larder::api::clear(result);
      result.status = is_usable && is_cleared
                          ? larder::api::read_request(element(requests, next), cache->answers.settings(), Stage::first,
                                                      cache->lookups[size])
                          : LARDER_BAD_ARGUMENT;
      if (result.status == LARDER_MISS) owners[size++] = next;
    }
    if (size != 0) cache->answers.answer({cache->lookups.data(), size}, now);
    for (std::size_t i = 0; i < size; ++i) {
      hits += cache->lookups[i].reply_bytes != 0 ? 1 : 0;
      larder::api::report(*cache, element(requests, owners[i]), cache->lookups[i], now, element(results, owners[i]));
    }
  }
  return hits;
}

larder_status larder_poll(larder_cache* cache, const larder_request* request, larder_result* result) {
  return larder::api::resume(cache, request, result, [](Miss& miss) { miss.poll(); });
}

larder_status larder_renew(larder_cache* cache, uint8_t* query, larder_request* request, larder_result* result) {
  if (result == nullptr || !larder::api::clear(*result)) return LARDER_BAD_ARGUMENT;
  if (cache == nullptr || query == nullptr || request == nullptr || request->size < sizeof *request)
    return result->status = LARDER_BAD_ARGUMENT;
  return result->status = cache->without_exceptions([&] {
    larder::dns::Lookup& lookup = cache->lookups[0];
    if (!cache->answers.next_renewal(lookup)) return LARDER_OK;
    const std::uint32_t size = request->size;
    std::memset(request, 0, size);
    *request = {.size = size, .query = query, .query_size = larder::dns::write_query(lookup.query, query)};
    Miss miss(*cache, lookup, *result);
    miss.begin_refresh();
    miss.save();
    return LARDER_MISS;
  });
}

size_t larder_write_query(larder_cache* cache, const larder_request* request, const larder_result* result,
                          uint8_t* query) {
  if (result == nullptr || result->size < sizeof *result || query == nullptr) return 0;
  larder_result copy = *result;
  copy.size = sizeof copy;
  std::size_t size = 0;
  larder::api::resume(cache, request, &copy, [&](const Miss& miss) {
    larder::dns::Query upstream = miss.upstream_query();
    upstream.id = 0;
    size = larder::dns::write_query(upstream, query);
  });
  return size;
}

larder_status larder_finish(larder_cache* cache, const larder_request* request, larder_result* result,
                            const uint8_t* response, size_t response_size) {
  return larder::api::resume(cache, request, result, [&](Miss& miss) {
    miss.finish(response != nullptr ? std::optional(larder::Bytes(response, response_size)) : std::nullopt);
  });
}
