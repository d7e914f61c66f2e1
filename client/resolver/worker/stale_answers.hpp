#pragma once

#include "client/resolver/worker/miss_replies.hpp"

namespace larder::resolver {

// Decides when a client gets an expired answer: when its miss fails, or takes too long (RFC 8767).
class StaleAnswers {
 public:
  // `wait` is how long a client that has an expired answer waits for a fresh one. With 0, such a query is a hit,
  // and never comes here.
  StaleAnswers(Milliseconds wait, Scheduler& scheduler, dns::AnswerCache& cache, PendingQueries& table,
               MissReplies& replies)
      : wait_(wait), scheduler_(scheduler), cache_(cache), table_(table), replies_(replies) {}

  // Replies with what the cache holds, even if it has expired. Returns false if it holds nothing that may be served.
  bool serve(const Waiter& waiter, const std::optional<dns::Subnet>& subnet) {
    if (cache_.settings().policy.stale_seconds == 0) return false;
    const Time now = scheduler_.cache_time();
    dns::Lookup lookup = replies_.lookup_for(waiter, subnet);
    cache_.answer_stale(lookup, now);
    return replies_.send(waiter, lookup.reply_bytes, source_of(lookup, now));
  }

  // Call this before a client that has an expired answer joins a miss. If the miss is overdue, it serves that answer
  // and returns true. Otherwise it arranges for the miss's waiters to be served when it becomes overdue.
  bool serve_if_overdue(PendingQuery& pending, const Waiter& waiter) {
    if (pending.overdue) return serve(waiter, pending.query.subnet);
    if (pending.stale_timer) return false;
    pending.stale_timer = scheduler_.make_timer([this, &pending] {
      pending.overdue = true;
      table_.deliver(pending, [&](const Waiter& each) { return serve(each, pending.query.subnet); });
    });
    pending.stale_timer->start(wait_);
    return false;
  }

 private:
  Milliseconds wait_;
  Scheduler& scheduler_;
  dns::AnswerCache& cache_;
  PendingQueries& table_;
  MissReplies& replies_;
};

}  // namespace larder::resolver
