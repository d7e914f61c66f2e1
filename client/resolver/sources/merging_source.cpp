#include "client/resolver/sources/merging_source.hpp"

namespace larder::resolver {

// Ends the holder's claim when its miss ends, whichever source ends it.
struct MergingSource::Claim final : Miss::SourceState {
  Claim(cache::Handle& owner, const Miss& held, const cache::MissRole& as) : handle(owner), miss(held), role(as) {}
  ~Claim() override { handle.end_miss(role, miss.is_stored); }

  cache::Handle& handle;
  const Miss& miss;
  cache::MissRole role;
};

void MergingSource::resolve(Miss& miss, MissResults& results) {
  // Only one process is told to refresh an answer, and the others go on hitting meanwhile.
  if (miss.held_until != 0) return results.pass_on(miss);
  join(miss, results, true);
}

void MergingSource::join(Miss& miss, MissResults& results, bool may_wait) {
  const cache::MissRole role = handle_.join_miss(text_bytes(miss.key), may_wait);
  if (role.kind == cache::MissRole::Kind::waiter) {
    if (waiting_.empty()) timer_->start(kPollInterval);
    waiting_.push_back({miss.weak(), &results, role});
    return on_wait_();
  }
  if (role.kind == cache::MissRole::Kind::holder) miss.add_state<Claim>(handle_, miss, role);
  results.pass_on(miss);
}

void MergingSource::poll() {
  for (const Waiting& each : std::exchange(waiting_, {})) {
    Miss* const miss = each.miss.lock().get();
    if (miss == nullptr) continue;
    // The order matters: once the claim has ended, the look in the cache is the last one that is needed.
    const cache::ClaimState state = handle_.claim_state(each.role);
    if (state != cache::ClaimState::asking && each.results->end_if_known(*miss)) continue;
    if (state == cache::ClaimState::ended) {
      join(*miss, *each.results, false);
    } else {
      waiting_.push_back(each);
    }
  }
  if (!waiting_.empty()) timer_->start(kPollInterval);
}

}  // namespace larder::resolver
