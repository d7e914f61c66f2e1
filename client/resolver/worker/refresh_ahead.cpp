#include "client/resolver/worker/refresh_ahead.hpp"

#include "arena/support/base/hash.hpp"

namespace larder::resolver {

bool RefreshAhead::claim(const dns::Lookup& hit, Time now) const noexcept {
  const std::uint64_t hash = hash_bytes(hit.key.bytes(), seed_ + hit.expires_at);
  const auto fingerprint = static_cast<std::uint32_t>(hash >> 32);
  // The jitter spreads out entries that were stored together, as after a cold start.
  const Seconds lead = min_lead(hit.ttl) + hit.ttl / 20 + scale_to(fingerprint, hit.ttl / 20 + 1);
  if (hit.expires_at - now > lead) return false;

  std::atomic<std::uint32_t>& claim = claims_[hash % kClaims];
  return claim.load(std::memory_order_relaxed) != fingerprint &&
         claim.exchange(fingerprint, std::memory_order_relaxed) != fingerprint;
}

}  // namespace larder::resolver
