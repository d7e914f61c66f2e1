#include "client/resolver/worker/prefetch.hpp"

#include "arena/support/base/hash.hpp"

namespace larder::resolver {

bool Prefetch::claim(const dns::Lookup& hit, Time now) const noexcept {
  const std::uint64_t hash = hash_bytes(hit.key.bytes(), seed_ + hit.expires_at);
  const auto mark = static_cast<std::uint32_t>(hash >> 32);
  // The jitter spreads out entries that were stored together, as after a cold start.
  const Seconds lead = least_lead(hit.ttl) + hit.ttl / 20 + scale_to(mark, hit.ttl / 20 + 1);
  if (hit.expires_at - now > lead) return false;

  std::atomic<std::uint32_t>& claim = claims_[hash % kClaims];
  return claim.load(std::memory_order_relaxed) != mark && claim.exchange(mark, std::memory_order_relaxed) != mark;
}

}  // namespace larder::resolver
