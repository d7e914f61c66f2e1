// These are the calls for a plain forwarder.
#include <bit>

#include "client/lib/api/cache.hpp"

namespace {

using larder::Bytes;
using larder::Time;
namespace dns = larder::dns;

// From its lowest bit, a ticket has a bit that is always set, the CD bit, 2 bits of DnssecLevel, 28 bits of a hash of
// the question and the tag, and 32 bits of purge epoch.
constexpr larder_ticket kTicketCheckingDisabled = 2;
constexpr unsigned kTicketLevelShift = 2;
constexpr larder_ticket kTicketQuestionMask = 0xfffffff0;

larder_ticket question_bits(const dns::Query& query, std::string_view tag) noexcept {
  return larder::hash_bytes(dns::Key(query, {.tag = tag}).bytes()) & kTicketQuestionMask;
}

larder_ticket pack_ticket(const dns::Ticket& ticket, const dns::Query& query, std::string_view tag) noexcept {
  return 1 | (ticket.checking_disabled ? kTicketCheckingDisabled : 0) |
         static_cast<larder_ticket>(ticket.asked) << kTicketLevelShift | question_bits(query, tag) |
         larder_ticket{ticket.epoch} << 32;
}

dns::Ticket unpack_ticket(larder_ticket ticket, const dns::Settings& settings) noexcept {
  const auto asked = std::min(static_cast<dns::DnssecLevel>(ticket >> kTicketLevelShift & 3), dns::DnssecLevel::dnssec);
  return {.epoch = static_cast<larder::arena::Epoch>(ticket >> 32),
          .checking_disabled = (ticket & kTicketCheckingDisabled) != 0,
          .asked = asked,
          .without_do = settings.passes_dnssec_ok && asked != dns::DnssecLevel::dnssec};
}

// Checks the caller's lookup and parses its query. Returns LARDER_MISS if the query is one to look up.
[[gnu::always_inline]] inline larder_status prepare(larder_lookup& given, dns::Lookup& lookup) noexcept {
  given.reply_size = 0;
  given.ticket = LARDER_NO_TICKET;
  if (given.query == nullptr || given.reply == nullptr || given.reply_capacity < LARDER_MIN_REPLY_SIZE) {
    return LARDER_BAD_ARGUMENT;
  }
  const auto transport = larder::api::number_in(given.transport);
  if (transport != LARDER_UDP && transport != LARDER_TCP) return LARDER_BAD_ARGUMENT;
  const larder_status status =
      larder::api::read_query({given.query, given.query_size}, {given.reply, given.reply_capacity}, lookup);
  if (status != LARDER_MISS) return status;
  if (lookup.query.subnet || lookup.query.has_bad_subnet) return LARDER_UNCACHEABLE;
  lookup.transport = transport == LARDER_TCP ? dns::Transport::tcp : dns::Transport::udp;
  lookup.subnet.reset();
  lookup.accepts_stale = false;
  return LARDER_MISS;
}

void report(dns::AnswerCache& answers, const dns::Lookup& lookup, larder_lookup& given) noexcept {
  given.reply_size = lookup.reply_bytes;
  given.status = lookup.reply_bytes != 0 ? LARDER_OK : LARDER_MISS;
  if (given.status == LARDER_OK) return;
  given.ticket = pack_ticket(answers.ticket(lookup.query), lookup.query, answers.settings().tag);
}

// Requires batch.size() <= larder_cache::kBatchSize.
void answer_batch(larder_cache& cache, std::span<larder_lookup> batch, Time now) noexcept {
  std::array<larder_lookup*, larder_cache::kBatchSize> owners;
  std::size_t count = 0;
  for (larder_lookup& given : batch) {
    given.status = prepare(given, cache.lookups[count]);
    if (given.status == LARDER_MISS) owners[count++] = &given;
  }
  cache.answers.answer({cache.lookups.data(), count}, now);
  for (std::size_t i = 0; i < count; ++i) report(cache.answers, cache.lookups[i], *owners[i]);
}

}  // namespace

larder_status larder_answer(larder_cache* cache, larder_lookup* lookup) {
  if (lookup == nullptr) return LARDER_BAD_ARGUMENT;
  if (cache == nullptr) return lookup->status = LARDER_BAD_ARGUMENT;
  lookup->status = prepare(*lookup, cache->lookups[0]);
  if (lookup->status != LARDER_MISS) return lookup->status;
  cache->answers.answer(cache->lookups[0]);
  report(cache->answers, cache->lookups[0], *lookup);
  return lookup->status;
}

size_t larder_answer_batch(larder_cache* cache, larder_lookup* lookups, size_t count) {
  if (lookups == nullptr) return 0;
  const std::span all(lookups, count);
  if (cache == nullptr) {
    for (larder_lookup& lookup : all) lookup.status = LARDER_BAD_ARGUMENT;
    return 0;
  }
  const Time now = larder::current_time();
  for (std::size_t done = 0; done < count; done += larder_cache::kBatchSize) {
    answer_batch(*cache, all.subspan(done, std::min(larder_cache::kBatchSize, count - done)), now);
  }
  return std::ranges::count(all, LARDER_OK, &larder_lookup::status);
}

larder_status larder_store(larder_cache* cache, larder_ticket ticket, const uint8_t* response, size_t size) {
  if (cache == nullptr || response == nullptr) return LARDER_BAD_ARGUMENT;
  const Bytes message(response, size);
  if (ticket != LARDER_NO_TICKET) {
    dns::Query echoed;
    if (dns::parse_question(message, echoed) == 0 ||
        question_bits(echoed, cache->answers.settings().tag) != (ticket & kTicketQuestionMask)) {
      return LARDER_MALFORMED;
    }
  }
  return cache->without_exceptions([&] {
    const Time now = larder::current_time();
    dns::AnswerCache& answers = cache->answers;
    const dns::Stored stored = ticket != LARDER_NO_TICKET
                                   ? answers.store(unpack_ticket(ticket, answers.settings()), message, now)
                                   : answers.store(message, now);
    if (stored.encoded.cacheability == dns::Cacheability::malformed) return LARDER_MALFORMED;
    if (stored.encoded.cacheability != dns::Cacheability::cacheable) return LARDER_UNCACHEABLE;
    return stored.queued ? LARDER_OK : LARDER_DROPPED;
  });
}
