#pragma once

#include <unordered_map>

#include "client/resolver/seeded_hash.hpp"
#include "client/resolver/sources/answer_source.hpp"
#include "client/resolver/worker/listener.hpp"

namespace larder::resolver {

// A client that waits for a miss, with its own query, which its reply has to echo.
struct Waiter {
  dns::Query query;
  Client client;
};

// A miss that the sources are working on, and those who wait for it.
struct PendingQuery : Miss {
  std::vector<Waiter> waiters;
  // These misses have a client subnet, and will end with the result of this one, which has none.
  std::vector<PendingQuery*> followers;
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

  explicit PendingQueries(std::span<const Route> routes) : routes_(routes), count_by_route_(routes.size()) {}

  // Returns null if no miss with this key is open.
  [[nodiscard]] PendingQuery* find(std::string_view key) const {
    const auto found = open_.find(key);
    return found == open_.end() ? nullptr : found->second.get();
  }
  [[nodiscard]] std::size_t size() const noexcept { return open_.size(); }
  [[nodiscard]] bool has_room_for_miss(const Route& route) const noexcept;
  [[nodiscard]] bool has_room_for_waiter() const noexcept { return waiter_count_ < kMaxWaiters; }

  // Requires that no miss with this key is open.
  PendingQuery& open(std::string key, const Route& route, const dns::Query& query);
  void join(PendingQuery& pending, const Waiter& waiter) {
    pending.waiters.push_back(waiter);
    ++waiter_count_;
  }
  // Calls `reply(waiter)` for each waiter in order, and removes those for which it returns true.
  template <typename Reply>
  void deliver(PendingQuery& pending, const Reply& reply) {
    waiter_count_ -= std::erase_if(pending.waiters, reply);
  }
  // Takes the miss out of the table. Requires that it has no waiters left.
  void close(PendingQuery& pending);
  // Frees the closed misses, and returns true if there were any. close() cannot, as it runs within their callbacks.
  bool free_closed() noexcept;

 private:
  std::span<const Route> routes_;
  // Each key is a view of the string in its own PendingQuery.
  std::unordered_map<std::string_view, std::unique_ptr<PendingQuery>, SeededHash> open_;
  std::vector<std::unique_ptr<PendingQuery>> closed_;
  std::vector<std::size_t> count_by_route_;
  std::size_t waiter_count_ = 0;
};

}  // namespace larder::resolver
