#pragma once

#include <unordered_map>

#include "client/resolver/seeded_hash.hpp"
#include "client/resolver/sources/answer_source.hpp"
#include "client/resolver/worker/alias_chain.hpp"
#include "client/resolver/worker/listener.hpp"

namespace larder::resolver {

// A client that waits for a miss, with its own query, which its reply has to echo.
struct Waiter {
  [[nodiscard]] bool is_allowed() const noexcept { return chain && chain->is_allowed; }

  dns::Query query;
  Client client;
  std::shared_ptr<AliasChain> chain;           // If this is set, `query` is a later leg of the client's query.
  std::optional<Clock::time_point> missed_at;  // This is when the first of its legs missed.
  const Upstream* upstream = nullptr;          // The last of its legs that went upstream went to this one.
};

// A miss that the sources are working on, and those who wait for it.
struct PendingQuery : Miss {
  std::vector<Waiter> waiters;
  // These misses have a client subnet, and will end with the result of this one, which has none.
  std::vector<PendingQuery*> followers;
  PendingQuery* leader = nullptr;  // This is the miss that has this one among its followers.
  Address first_client;            // The miss counts against this client's share of the table.
  Clock::time_point opened_at;
  std::size_t source_index = 0;  // This says which of the worker's sources has the miss now.
  // These two belong to StaleAnswers. A miss is overdue once the timer has fired.
  std::unique_ptr<Timer> stale_timer;
  bool overdue = false;
};

// One worker's table of open misses. It merges the clients that ask the same question, and bounds how many wait.
class PendingQueries {
 public:
  static constexpr std::size_t kMaxPending = 4096;
  static constexpr std::size_t kMaxWaiters = 16384;
  // A miss may always have this many waiters, so that a flood of one question leaves room at the others.
  static constexpr std::size_t kAssuredWaiters = 4;

  // Returns null if no miss with this key is open.
  [[nodiscard]] PendingQuery* find(std::string_view key) const {
    const auto found = open_.find(key);
    return found == open_.end() ? nullptr : found->second.get();
  }
  [[nodiscard]] std::size_t size() const noexcept { return open_.size(); }
  template <typename Visitor>
  void for_each(const Visitor& visitor) const {
    for (const auto& [key, pending] : open_) visitor(*pending);
  }
  [[nodiscard]] bool has_room_for_miss() const noexcept { return size() < kMaxPending; }
  // The last quarter of the table is for the misses of clients.
  [[nodiscard]] bool has_room_for_refresh() const noexcept { return size() < kMaxPending / 4 * 3; }
  [[nodiscard]] bool has_room_for_waiter(const PendingQuery& pending) const noexcept {
    return waiter_count_ < kMaxWaiters || pending.waiters.size() < kAssuredWaiters;
  }

  // Requires that no miss with this key is open.
  PendingQuery& open(std::string key, const Route& route, const dns::Query& query);
  void join(PendingQuery& pending, const Waiter& waiter) {
    pending.waiters.push_back(waiter);
    ++waiter_count_;
  }
  // Calls `reply(waiter)` for each waiter in order, and removes those for which it returns true.
  template <typename Reply>
  void deliver(PendingQuery& pending, const Reply& reply) {
    if (const Upstream* upstream = (pending.leader != nullptr ? *pending.leader : pending).upstream) {
      for (Waiter& waiter : pending.waiters) waiter.upstream = upstream;
    }
    waiter_count_ -= std::erase_if(pending.waiters, reply);
  }
  // Takes the miss out of the table. Requires that it has no waiters left.
  void close(PendingQuery& pending);
  // Frees the closed misses, and returns true if there were any. close() cannot, as it runs within their callbacks.
  bool free_closed() noexcept;

 private:
  // Each key is a view of the string in its own PendingQuery.
  std::unordered_map<std::string_view, std::unique_ptr<PendingQuery>, SeededHash> open_;
  std::vector<std::unique_ptr<PendingQuery>> closed_;
  std::size_t waiter_count_ = 0;
};

}  // namespace larder::resolver
