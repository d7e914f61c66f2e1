#pragma once

#include <atomic>

#include "client/lib/answers/answer_cache.hpp"
#include "client/resolver/shared_array.hpp"

namespace larder::resolver {

// Decides which hits also refresh their answer before it expires, and lets only one worker do so. The `prefetch`
// setting turns it on.
class RefreshAhead {
 public:
  // Returns true if the answer is popular and has at most a tenth of its TTL, plus a second or two, left.
  [[nodiscard]] static bool is_near_expiry(const dns::Lookup& hit, Time now) noexcept {
    return hit.expires_at - now <= min_lead(hit.ttl) + hit.ttl / 10 && hit.heat >= kPopularHeat && hit.ttl >= kMinTtl;
  }

  // Returns true once for each answer, to one worker, at a time that differs from answer to answer. Requires
  // is_near_expiry(hit, now).
  [[nodiscard]] bool claim(const dns::Lookup& hit, Time now) const noexcept;

 private:
  static constexpr arena::Heat kPopularHeat = 3;  // An entry reaches this heat after about seven hits.
  static constexpr Seconds kMinTtl = 3;
  static constexpr std::size_t kClaims = 16384;

  [[nodiscard]] static Seconds min_lead(Seconds ttl) noexcept { return ttl < 5 ? 1 : 2; }

  std::uint64_t seed_ = random_seed();
  // A claim is a hash of a key and its expiry time. Two claims that collide may cost an extra query.
  SharedArray<std::atomic<std::uint32_t>> claims_{kClaims};
};

}  // namespace larder::resolver
