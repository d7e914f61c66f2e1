#pragma once

#include <atomic>

#include "client/lib/answers/answer_cache.hpp"
#include "client/resolver/shared.hpp"

namespace larder::resolver {

// Decides which hits also refresh their entry, and lets one worker do it.
class Prefetch {
 public:
  // Whether a popular entry is in the last tenth of its life, or the last second or two of a short one.
  [[nodiscard]] static bool is_near(const dns::Lookup& hit, Time now) noexcept {
    return hit.expires_at - now <= least_lead(hit.ttl) + hit.ttl / 10 && hit.heat >= kPopularHeat && hit.ttl >= kMinTtl;
  }

  // For an entry that is near: true once, for one worker, at a moment that differs from entry to entry.
  [[nodiscard]] bool claim(const dns::Lookup& hit, Time now) const noexcept;

 private:
  static constexpr arena::Heat kPopularHeat = 3;  // About seven hits.
  static constexpr Seconds kMinTtl = 3;
  static constexpr std::size_t kClaims = 16384;

  [[nodiscard]] static Seconds least_lead(Seconds ttl) noexcept { return ttl < 5 ? 1 : 2; }

  std::uint64_t seed_ = random_seed();
  // Hashes of a key and an expiry time. Two that share a place may cost an extra query.
  Shared<std::atomic<std::uint32_t>> claims_{kClaims};
};

}  // namespace larder::resolver
