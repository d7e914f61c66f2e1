#include "client/lib/answers/scope_lists.hpp"

namespace larder::dns {

ScopeList::Candidates ScopeLists::candidates_for(const Query& query, const Variant& base, const Subnet& source,
                                                 Time now) noexcept {
  const Key key(query, base.with(SubnetScope::scope_list));
  const arena::KeyHash hash = handle_.hash(key.bytes());
  const arena::Entry* list = handle_.find(key.bytes(), hash, now);
  if (list == nullptr) return {};
  handle_.raise_heat(hash);
  return ScopeList::candidates(list->value(), source);
}

// A full list refuses the new subnet and evicts none. So when several workers race, all of them stop as soon as one has
// filled the list, and it overshoots the limit by little.
bool ScopeLists::add(const Encoded& encoded, const Variant& variant, arena::Epoch epoch, Time now) {
  const Key key(encoded.query, variant.with(SubnetScope::scope_list));
  const Seconds stale_seconds = encoded.answer().stale_seconds;
  ScopeList list;
  if (const arena::Entry* entry = handle_.find(key.bytes(), now)) {
    list.merge(entry->value(), entry->discard_at(), now - stale_seconds);
  }
  if (!handle_.has_queued() || queued_by_key_.size() > kMaxSubnetsPerName) queued_by_key_.clear();
  QueuedList& queued = queued_by_key_[std::string(as_text(key.bytes()))];
  list.merge(text_bytes(queued.value), queued.discard_at, now - stale_seconds);

  const ScopeList::Member member{variant.subnet_scope, variant.subnet, encoded.answer().expires_at};
  while (!list.contains(member) && list.size() >= settings_.max_subnets) {
    const std::optional<ScopeList::Member> expired = list.take_expired(now);
    if (!expired) return false;
    handle_.erase(Key(encoded.query, variant.with(expired->subnet_scope, expired->subnet)).bytes());
  }
  list.put(member);
  queued.discard_at = list.last_expiry() + stale_seconds;
  queued.value = list.encode(queued.discard_at);
  return handle_.insert({key.bytes(), text_bytes(queued.value), queued.discard_at}, epoch);
}

}  // namespace larder::dns
