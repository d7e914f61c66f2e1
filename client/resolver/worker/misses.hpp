#pragma once

#include <unordered_map>

#include "client/common/fleet/remote_cache.hpp"
#include "client/resolver/setup.hpp"
#include "client/resolver/sources/fetch.hpp"
#include "client/resolver/worker/journal.hpp"

namespace larder::resolver {

// The questions that a worker is asking the fleet or an upstream, and the clients that wait for each.
//
// With client subnets, one question can have a query open for each subnet, and a forged response that has no subnet
// option would match any of them (RFC 7871 section 11.2). So such a response is never used. The miss instead follows
// the question's one query without a subnet: it stays pending, and ends with that query's answer or failure.
class Misses {
 public:
  static constexpr std::size_t kMaxPending = 4096;
  static constexpr std::size_t kMaxWaiters = 16384;
  static constexpr std::size_t kMaxSubnetQueries = 32;  // Open at once for one name and type.
  static constexpr Milliseconds kStaleDelay{1800};      // RFC 8767 section 5.

  // With `reports`, it logs trouble with Valkey.
  Misses(program::EventLoop& loop, const Setup& setup, dns::AnswerCache& cache, Journal& journal, bool reports);
  ~Misses();

  // The client gets exactly one reply through its listener, perhaps before this returns.
  void add(const dns::Lookup& lookup, const Client& client);
  // Fetches a hit's answer again, with nobody waiting.
  void refresh(const dns::Lookup& lookup);

  // Sends the queries that are queued, and lets the cache catch up. Call it before the listeners send their replies.
  void flush();
  [[nodiscard]] bool needs_flush() const noexcept { return needs_flush_; }
  // Call it about once a second.
  void tick();
  [[nodiscard]] std::size_t size() const noexcept { return pending_.size(); }

 private:
  struct Waiter {
    dns::Query query;
    Client client;
  };
  struct Miss;
  struct KeyHasher {
    std::uint64_t seed;
    std::size_t operator()(std::string_view key) const noexcept;
  };

  [[nodiscard]] bool has_room(const Route& route) const noexcept;
  [[nodiscard]] std::size_t index_of(const Route& route) const noexcept;
  Miss& open(std::string key, const dns::Query& query, const std::optional<dns::Subnet>& subnet, const Route& route);
  void join(Miss& miss, const Waiter& waiter, bool has_stale);
  void ask(Miss& miss, Time held_until);
  bool on_fleet_answer(Miss& miss, Bytes response, Time now);
  void go_upstream(Miss& miss);
  bool on_answer(Miss& miss, Bytes response);
  void follow_query_without_subnet(Miss& miss, dns::SubnetFallback reason);
  void end_subnet_query(Miss& miss);
  void answer(Miss& miss, const dns::Stored& stored, Bytes response, Time now, Source source);
  void answer_waiters(Miss& miss, const dns::Answer& answer, std::uint8_t scope, Time now, Source source);
  void fail(Miss& miss, Bytes errors);
  void on_failure(Miss& miss, const dns::ExtendedError& error, Bytes refusal);
  void on_overdue(Miss& miss);
  void close(Miss& miss);

  bool reply_stale(const Waiter& waiter, const std::optional<dns::Subnet>& subnet);
  void reply_failure(const Waiter& waiter, const std::optional<dns::Subnet>& subnet, Bytes errors,
                     const std::optional<dns::ExtendedError>& error);
  void reply_refused(const Waiter& waiter, const dns::ExtendedError& error);
  void reply(const Waiter& waiter, std::size_t size, Source source);

  const Setup& setup_;
  dns::AnswerCache& cache_;
  Journal& journal_;
  Lines lines_;
  std::unique_ptr<fleet::RemoteCache> fleet_;                                       // Null without Valkey.
  std::unordered_map<std::string_view, std::unique_ptr<Miss>, KeyHasher> pending_;  // Each key lies in its miss.
  std::vector<std::unique_ptr<Miss>> closed_;  // Kept until flush(), since they close from within their own calls.
  std::vector<std::size_t> pending_by_route_;
  std::unordered_map<std::string, std::size_t, KeyHasher> subnet_queries_;  // How many are open, by name and type.
  dns::Encoder trial_encoder_;                                              // Reads a response before it may be stored.
  std::size_t waiter_count_ = 0;
  bool needs_flush_ = false;
  FastRandom random_;
  std::array<std::uint8_t, dns::kMaxMessageBytes> out_;
};

}  // namespace larder::resolver
