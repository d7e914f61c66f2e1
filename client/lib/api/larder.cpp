// The C API is a thin layer over dns::AnswerCache that lets no exception out.
#include <larder/larder.h>

#include <bit>

#include "arena/support/base/error.hpp"
#include "client/lib/answers/answer_cache.hpp"

namespace {

using larder::Bytes;
using larder::Time;
namespace dns = larder::dns;

constexpr std::size_t kBatchSize = 64;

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

dns::Ticket unpack_ticket(larder_ticket ticket) noexcept {
  return {static_cast<larder::arena::Epoch>(ticket >> 32), (ticket & kTicketCheckingDisabled) != 0,
          std::min(static_cast<dns::DnssecLevel>(ticket >> kTicketLevelShift & 3), dns::DnssecLevel::dnssec)};
}

template <typename Body>
larder_status without_exceptions(const Body& body) noexcept {
  try {
    return body();
  } catch (const larder::Error&) {
    return LARDER_BAD_ARGUMENT;
  } catch (const std::exception&) {
    return LARDER_NO_MEMORY;
  }
}

// Checks the caller's lookup and parses its query. Returns LARDER_MISS if the query is one to look up.
[[gnu::always_inline]] inline larder_status prepare(larder_lookup& given, dns::Lookup& lookup) noexcept {
  given.reply_size = 0;
  given.ticket = LARDER_NO_TICKET;
  if (given.query == nullptr || given.reply == nullptr || given.reply_capacity < LARDER_MIN_REPLY_SIZE) {
    return LARDER_BAD_ARGUMENT;
  }
  // A C caller can put any number here, and C++ may not read one that is out of range as the enum.
  const auto transport = std::bit_cast<std::underlying_type_t<larder_transport>>(given.transport);
  if (transport != LARDER_UDP && transport != LARDER_TCP) return LARDER_BAD_ARGUMENT;
  const std::optional<dns::Rcode> rcode = dns::parse_query({given.query, given.query_size}, lookup.query);
  if (!rcode || rcode == dns::Rcode::formerr) return LARDER_MALFORMED;
  if (rcode != dns::Rcode::noerror || lookup.query.subnet || lookup.query.has_bad_subnet) return LARDER_UNCACHEABLE;
  lookup.transport = transport == LARDER_TCP ? dns::Transport::tcp : dns::Transport::udp;
  lookup.out = {given.reply, std::min(given.reply_capacity, dns::kMaxMessageBytes)};
  lookup.out_holds_query = std::less<>()(given.query, given.reply + lookup.out.size()) &&
                           std::less<>()(given.reply, given.query + given.query_size);
  return LARDER_MISS;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the C API's name.
struct larder_cache {
  explicit larder_cache(const char* directory) : answers(larder::arena::CacheDir(directory), {}) {}

  void report(const dns::Lookup& lookup, larder_lookup& given) noexcept {
    given.reply_size = lookup.reply_bytes;
    given.status = lookup.reply_bytes != 0 ? LARDER_OK : LARDER_MISS;
    if (given.status == LARDER_OK) return;
    given.ticket = pack_ticket(answers.ticket(lookup.query), lookup.query, answers.settings().tag);
  }

  void answer_one(larder_lookup& given) noexcept {
    given.status = prepare(given, lookups[0]);
    if (given.status != LARDER_MISS) return;
    answers.answer(lookups[0]);
    report(lookups[0], given);
  }

  // Requires batch.size() <= kBatchSize.
  void answer_batch(std::span<larder_lookup> batch, Time now) noexcept {
    std::array<larder_lookup*, kBatchSize> owners;
    std::size_t count = 0;
    for (larder_lookup& given : batch) {
      given.status = prepare(given, lookups[count]);
      if (given.status == LARDER_MISS) owners[count++] = &given;
    }
    answers.answer({lookups.data(), count}, now);
    for (std::size_t i = 0; i < count; ++i) report(lookups[i], *owners[i]);
  }

  dns::AnswerCache answers;
  std::array<dns::Lookup, kBatchSize> lookups;
};

larder_status larder_open(const char* directory, larder_cache** cache) {
  if (cache == nullptr) return LARDER_BAD_ARGUMENT;
  *cache = nullptr;
  return without_exceptions([&] {
    *cache = new larder_cache(directory != nullptr ? directory : "");
    return LARDER_OK;
  });
}

void larder_close(larder_cache* cache) { delete cache; }

larder_status larder_set_tag(larder_cache* cache, const char* tag) {
  if (cache == nullptr) return LARDER_BAD_ARGUMENT;
  return without_exceptions([&] {
    cache->answers.set_tag(tag != nullptr ? tag : "");
    return LARDER_OK;
  });
}

larder_status larder_set_option(larder_cache* cache, larder_option option, uint32_t value) {
  if (cache == nullptr) return LARDER_BAD_ARGUMENT;
  return without_exceptions([&] {
    dns::Settings settings = cache->answers.settings();
    switch (option) {
      case LARDER_MIN_TTL: settings.policy.min_ttl = value; break;
      case LARDER_MAX_TTL: settings.policy.max_ttl = value; break;
      case LARDER_MAX_NEGATIVE_TTL: settings.policy.max_negative_ttl = value; break;
      case LARDER_MAX_UDP_SIZE:
        if (value > dns::kMaxMessageBytes) return LARDER_BAD_ARGUMENT;
        settings.max_udp_bytes = static_cast<std::uint16_t>(value);
        break;
      default: return LARDER_BAD_ARGUMENT;
    }
    cache->answers.configure(std::move(settings));
    return LARDER_OK;
  });
}

larder_status larder_answer(larder_cache* cache, larder_lookup* lookup) {
  if (lookup == nullptr) return LARDER_BAD_ARGUMENT;
  if (cache == nullptr) return lookup->status = LARDER_BAD_ARGUMENT;
  cache->answer_one(*lookup);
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
  for (std::size_t done = 0; done < count; done += kBatchSize) {
    cache->answer_batch(all.subspan(done, std::min(kBatchSize, count - done)), now);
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
  return without_exceptions([&] {
    const Time now = larder::current_time();
    const dns::Stored stored = ticket != LARDER_NO_TICKET ? cache->answers.store(unpack_ticket(ticket), message, now)
                                                          : cache->answers.store(message, now);
    if (stored.encoded.cacheability == dns::Cacheability::malformed) return LARDER_MALFORMED;
    if (stored.encoded.cacheability != dns::Cacheability::cacheable) return LARDER_UNCACHEABLE;
    return stored.queued ? LARDER_OK : LARDER_DROPPED;
  });
}

larder_status larder_flush(larder_cache* cache, uint32_t timeout_ms) {
  if (cache == nullptr) return LARDER_BAD_ARGUMENT;
  return cache->answers.handle().flush(std::chrono::milliseconds(timeout_ms)) ? LARDER_OK : LARDER_TIMED_OUT;
}

void larder_settle(larder_cache* cache) {
  if (cache != nullptr) cache->answers.handle().flush_briefly();
}

const char* larder_maintain(larder_cache* cache) {
  if (cache == nullptr) return larder_status_text(LARDER_BAD_ARGUMENT);
  larder::cache::Handle& handle = cache->answers.handle();
  handle.maintain();
  return handle.last_error().empty() ? nullptr : handle.last_error().c_str();
}

const char* larder_status_text(larder_status status) {
  switch (status) {
    case LARDER_OK: return "ok";
    case LARDER_MISS: return "not in the cache";
    case LARDER_UNCACHEABLE: return "not cacheable";
    case LARDER_MALFORMED: return "malformed message";
    case LARDER_DROPPED: return "not stored: there is no cache, or larderd is too far behind";
    case LARDER_TIMED_OUT: return "larderd did not answer in time";
    case LARDER_BAD_ARGUMENT: return "bad argument";
    case LARDER_NO_MEMORY: return "out of memory";
  }
  return "unknown status";
}

const char* larder_version(void) { return LARDER_VERSION; }
