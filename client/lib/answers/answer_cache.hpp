#pragma once

#include "client/lib/answers/refresh_ahead.hpp"
#include "client/lib/answers/renewals.hpp"
#include "client/lib/answers/scope_lists.hpp"
#include "client/lib/dns/plain_reply.hpp"

namespace larder::dns {

// The cache in terms of DNS messages: queries go in and replies come out, and responses are stored. The resolver, the
// CLI and the C API all go through it. Use one for each thread.
class AnswerCache {
 public:
  // Throws if a setting is out of range. It works whether or not there is an arena or a server.
  AnswerCache(const arena::CacheDir& directory, Settings settings);
  AnswerCache(const AnswerCache&) = delete;
  AnswerCache& operator=(const AnswerCache&) = delete;

  // Writes the reply to `lookup.out` if the query is a hit. A hit takes no lock, makes no system call and allocates
  // nothing. Returns the time that it took for now.
  Time answer(Lookup& lookup) noexcept { return answer_one(lookup, nullptr); }
  // Does the same for many queries. Each is several times faster when the arena is larger than the CPU's caches.
  void answer(std::span<Lookup> lookups, Time now) noexcept;
  // Works like answer(), but counts neither a hit nor a miss. It is for a query whose miss has been counted.
  void answer_again(Lookup& lookup, Time now) noexcept;
  // Does the same, and accepts a stale answer. Call it when the upstream has failed.
  void answer_stale(Lookup& lookup, Time now) noexcept;
  // Writes the reply to a miss from what was stored for it, so that a miss and a hit agree.
  void answer_from(Lookup& lookup, const Answer& answer, std::uint8_t scope, Time now) noexcept;

  // Returns true if the caller should fetch this hit's answer again. It takes no lock and makes no system call.
  [[nodiscard]] bool claim_refresh(const Lookup& hit, Time now) noexcept {
    return (renewals_.early_fetch_pays() || hit.expires_at <= now) && RefreshAhead::claim(handle_, hit, now);
  }
  // Sets `lookup` up for fetching a popular answer that is expiring, and returns false if there is none. With a
  // `prefetch_budget`, call it until then, at least every 50 ms while there have been lookups lately.
  [[nodiscard]] bool next_renewal(Lookup& lookup) { return renewals_.next(lookup, current_milliseconds()); }

  // Take a ticket at the miss, before the query goes upstream.
  [[nodiscard]] Ticket ticket(const Query& query, const std::optional<Subnet>& subnet = std::nullopt) noexcept;

  // Returns subnet_fallback_for() of a response to a query that had this subnet. It stores nothing.
  [[nodiscard]] SubnetFallback check_subnet(const Subnet& sent, Bytes response, Time received_at);

  // Decides what of the response may be cached and for how long, and queues that for the server. An answer that may not
  // be kept, such as one with a TTL of 0, erases the answer that it supersedes. A failure erases nothing. A response
  // for another subnet than the ticket's counts as malformed.
  Stored store(const Ticket& ticket, Bytes response, Time received_at);
  // Stores a response that has no ticket. CD, DO and the subnet are as the response echoes them, and AD is believed.
  Stored store(Bytes response, Time received_at);
  // Stores what store() has just turned down as a chain of aliases with no end. It is for a caller that follows the
  // chain itself. Returns whether the answer was queued.
  bool store_unfinished(const Ticket& ticket, const Encoded& unfinished, Time received_at);

  // These two throw if a setting is out of range, and then change nothing.
  void configure(Settings settings);
  void set_tag(std::string_view tag);
  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }
  [[nodiscard]] cache::Handle& handle() noexcept { return handle_; }

 private:
  enum class Staleness : bool { refuse, accept };

  [[gnu::noinline]] Time answer_one(Lookup& lookup, const Time* given_time) noexcept;
  [[nodiscard]] arena::LookupPrefetcher begin(Lookup& lookup) noexcept;
  void finish(Lookup& lookup, const arena::LookupPrefetcher& prefetcher, Time now) noexcept;
  [[gnu::noinline]] bool search_variants(Lookup& lookup, Time now, Staleness staleness) noexcept;
  bool serve_quickly(Lookup& lookup, const arena::Entry& entry, Time now) noexcept;
  [[gnu::noinline]] bool serve_plain(Lookup& lookup, const arena::Entry& entry, Time now) noexcept;
  [[gnu::noinline]] bool serve_usual(Lookup& lookup, const arena::Entry& entry, Time now) noexcept;
  [[gnu::noinline]] bool serve(Lookup& lookup, const arena::Entry& entry, std::uint8_t scope, Time now,
                               Staleness staleness) noexcept;
  bool write_general_reply(Lookup& lookup, const Answer& answer, std::uint8_t scope, Time now, bool stale) noexcept;
  [[nodiscard]] Policy storing_policy() noexcept;
  void describe_to_server();
  Stored insert(const Ticket& ticket, const Encoded& encoded, Time now);
  void erase_superseded(const Ticket& ticket, const Stored& stored, Time now);

  Settings settings_;
  cache::Handle handle_;
  ScopeLists scope_lists_{handle_, settings_};
  Renewals renewals_{handle_, settings_};
  Encoder encoder_;
  FastRandom random_;
  std::array<arena::LookupPrefetcher, arena::kMaxPrefetchBatch> prefetchers_;
  std::array<std::uint8_t, kMaxMessageBytes> scratch_reply_;
};

}  // namespace larder::dns
