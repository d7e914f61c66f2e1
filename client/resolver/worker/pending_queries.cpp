#include "client/resolver/worker/pending_queries.hpp"

#include <cassert>

namespace larder::resolver {

PendingQuery& PendingQueries::open(std::string key, const Route& route, const dns::Query& query) {
  assert(find(key) == nullptr);
  auto pending = std::make_unique<PendingQuery>(PendingQuery{{route, query, std::move(key)}});
  const std::string_view own_key = pending->key;
  return *open_.emplace(own_key, std::move(pending)).first->second;
}

void PendingQueries::close(PendingQuery& pending) {
  assert(pending.waiters.empty());
  closed_.push_back(std::move(open_.extract(pending.key).mapped()));
}

bool PendingQueries::free_closed() noexcept {
  const bool had_any = !closed_.empty();
  closed_.clear();
  return had_any;
}

}  // namespace larder::resolver
