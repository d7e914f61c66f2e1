#pragma once

#include "client/resolver/worker/setup.hpp"
#include "client/resolver/worker/stale_answers.hpp"

namespace larder::resolver {

// The path of a miss. It finds the route, merges the query with any equal one, checks the failure cache, and then asks
// each source in turn. When a source has a result, it replies to every client that waits.
class MissHandler final : MissResults {
 public:
  // Requires at least one source, and that the last never passes a miss on.
  MissHandler(Scheduler& scheduler, const Setup& setup, dns::AnswerCache& cache, std::vector<AnswerSource*> sources,
              WorkerStatus& status, QueryLog& log);

  // Gives the client exactly one reply through its listener, perhaps before this returns.
  void add(const dns::Lookup& lookup, const Client& client);
  // Fetches the answer to a hit again, with no client waiting.
  void refresh(const dns::Lookup& lookup);

  // Frees the misses that have ended, and waits briefly for larderd to store their answers. Call it before the
  // listeners send their replies, so that a client's next query is a hit in any worker.
  void flush();
  // Returns true if a miss has come since flush(), so that a query or a reply may be waiting to be sent.
  [[nodiscard]] bool needs_flush() const noexcept { return needs_flush_; }
  [[nodiscard]] bool busy() const noexcept { return table_.size() != 0; }

 private:
  void answer(Miss& miss, const dns::Stored& stored, Bytes response, Time now, ReplySource source) override;
  void fail(Miss& miss, Bytes errors) override;
  bool end_if_known(Miss& miss) override;
  void pass_on(Miss& miss) override;
  void retry_without_subnet(Miss& miss, dns::SubnetFallback reason) override;

  [[nodiscard]] std::string key_of(const dns::Query& query, const std::optional<dns::Subnet>& subnet,
                                   const Route& route);
  PendingQuery& open(std::string key, const dns::Query& query, const std::optional<dns::Subnet>& subnet,
                     const Route& route);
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
  MissReplies replies_;
  StaleAnswers stale_{setup_.config.stale_wait, scheduler_, cache_, table_, replies_};
  bool needs_flush_ = false;
};

}  // namespace larder::resolver
