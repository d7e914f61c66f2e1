#include "client/resolver/worker/pending_queries.hpp"

#include <cassert>

namespace larder::resolver {

// One route may fill only three quarters of the table, so that silent upstreams leave room for the other routes.
bool PendingQueries::has_room_for_miss(const Route& route) const noexcept {
  const bool over_share = routes_.size() > 1 && count_by_route_[&route - routes_.data()] >= kMaxPending / 4 * 3;
  return open_.size() < kMaxPending && !over_share;
}

PendingQuery& PendingQueries::open(std::string key, const Route& route, const dns::Query& query) {
  assert(find(key) == nullptr);
  auto pending = std::make_unique<PendingQuery>(PendingQuery{{route, query, std::move(key)}});
  ++count_by_route_[&route - routes_.data()];
  const std::string_view own_key = pending->key;
  return *open_.emplace(own_key, std::move(pending)).first->second;
}

void PendingQueries::close(PendingQuery& pending) {
  assert(pending.waiters.empty());
  --count_by_route_[&pending.route - routes_.data()];
  closed_.push_back(std::move(open_.extract(pending.key).mapped()));
}

bool PendingQueries::free_closed() noexcept {
  const bool had_any = !closed_.empty();
  closed_.clear();
  return had_any;
}

}  // namespace larder::resolver
