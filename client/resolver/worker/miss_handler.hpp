#pragma once

#include "client/resolver/worker/fair_shares.hpp"
#include "client/resolver/worker/setup.hpp"
#include "client/resolver/worker/stale_answers.hpp"

namespace larder::resolver {

// The path of a miss. It finds the route, merges the query with any equal one, checks the failure cache, and then asks
// each source in turn. When a source has a result, it replies to every client that waits.
class MissHandler final : MissResults {
 public:
  // Requires at least one source, and that the last never passes a miss on.
  MissHandler(Scheduler& scheduler, const Setup& setup, dns::AnswerCache& cache, std::vector<AnswerSource*> sources,
              WorkerStatus& status, ReplyRecorder& recorder);

  // Gives the client exactly one reply through its listener, perhaps before this returns.
  void add(const dns::Lookup& lookup, const Client& client) { add(lookup, Waiter{lookup.query, client}); }
  // Does the same for a hit whose aliases cross a boundary.
  void follow(const dns::Lookup& hit, const Client& client, const Crossing& crossing, ReplySource source) {
    replies_.follow({hit.query, client}, hit.out.first(hit.reply_bytes), crossing, source);
  }
  // Call this for every hit. It starts a refresh if one is due.
  void note_hit(const dns::Lookup& hit, const Client& client, Time now) {
    const bool is_stale = hit.expires_at <= now;
    if (!(is_stale || setup_.config.prefetch) || !cache_.claim_refresh(hit, now)) return;
    if (is_stale) {
      // This stands for the client's miss, so it has the same claim to room. Otherwise a flood would keep answers
      // stale.
      start_refresh(hit.query, hit.subnet, hit.expires_at, client.address);
    } else if (refresh(hit.query, hit.subnet, hit.expires_at)) {
      status_.prefetches.add();
    }
  }
  // Counts a stale hit, for which the cache had no fresh answer either.
  void count_miss() noexcept { status_.misses.add(); }
  // Fetches an answer again before it expires at `held_until`, with no client waiting. Returns false, and does nothing,
  // if the question is open, has just failed or is answered locally, or if the room that is left is for clients.
  bool refresh(const dns::Query& query, const std::optional<dns::Subnet>& subnet, Time held_until);

  // Frees the misses that have ended, waits briefly for larderd to store their answers, and asks the next leg of each
  // chain of aliases. Call it before the listeners send their replies, so that a client's next query is a hit in any
  // worker.
  void flush();
  // Returns true if a miss has come since flush(), so that a query or a reply may be waiting to be sent.
  [[nodiscard]] bool needs_flush() const noexcept { return needs_flush_ || replies_.has_legs(); }
  // Returns true if an expired answer that may still be served is a hit.
  [[nodiscard]] bool serves_stale_at_once() const noexcept { return setup_.config.stale_wait == Milliseconds::zero(); }
  [[nodiscard]] bool busy() const noexcept { return table_.size() != 0; }

 private:
  void answer(Miss& miss, const dns::Stored& stored, Bytes response, Time now, ReplySource source) override;
  void fail(Miss& miss, Bytes errors) override;
  bool end_if_known(Miss& miss) override;
  void pass_on(Miss& miss) override;
  void retry_without_subnet(Miss& miss, dns::SubnetFallback reason) override;

  void add(const dns::Lookup& lookup, Waiter waiter);
  void ask_leg(const Waiter& leg);
  void count_miss(const Waiter& waiter) noexcept;
  bool start_refresh(const dns::Query& query, const std::optional<dns::Subnet>& subnet, Time held_until,
                     const Address& client);
  [[nodiscard]] bool make_room(const dns::Query& query, const Route& route, const Address& client);
  void evict(PendingQuery& pending);
  [[nodiscard]] bool ends_up_stored(const PendingQuery& pending, const dns::Stored& stored, Bytes response, Time now);
  [[nodiscard]] std::string key_of(const dns::Query& query, const std::optional<dns::Subnet>& subnet,
                                   const Route& route);
  PendingQuery& open(std::string key, const dns::Query& query, const std::optional<dns::Subnet>& subnet,
                     const Route& route, const Address& client);
  void join(PendingQuery& pending, const Waiter& waiter, bool has_stale);
  void share(const PendingQuery& pending, const dns::Stored& stored);
  void finish(PendingQuery& pending, const dns::Answer& answer, std::uint8_t scope, Time now, ReplySource source);
  void finish_failed(PendingQuery& pending, Bytes errors);
  void reply_failure(const Waiter& waiter, const std::optional<dns::Subnet>& subnet, Bytes errors,
                     const std::optional<dns::ExtendedError>& error);

  Scheduler& scheduler_;
  const Setup& setup_;
  dns::AnswerCache& cache_;
  std::vector<AnswerSource*> sources_;
  WorkerStatus& status_;
  PendingQueries table_;
  FairShares shares_{table_};
  LocalAnswers local_{setup_};
  MissReplies replies_;
  StaleAnswers stale_{setup_.config.stale_wait, scheduler_, cache_, table_, replies_};
  bool needs_flush_ = false;
};

}  // namespace larder::resolver
