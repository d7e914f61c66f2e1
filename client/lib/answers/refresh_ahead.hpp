// Decides which hits also refresh their answer, and lets one of the host's processes do it.
#pragma once

#include "arena/support/base/hash.hpp"
#include "client/lib/answers/lookup.hpp"
#include "client/lib/cache/handle.hpp"

namespace larder::dns {

class RefreshAhead {
 public:
  // Returns true if the caller should fetch the hit's answer again. It takes no lock and makes no system call.
  //
  // A popular answer is refreshed once, in the last tenth of its life or the last second or two of a short one. A stale
  // answer that is being served is refreshed every kStaleRetry, until that succeeds.
  [[nodiscard]] static bool claim(cache::Handle& handle, const Lookup& hit, Time now) noexcept {
    if (hit.expires_at > now + least_lead(hit.ttl) + hit.ttl / 10) [[likely]]
      return false;
    return hit.expires_at <= now ? claim_stale(handle, hit, now) : claim_fresh(handle, hit, now);
  }

 private:
  static constexpr arena::Heat kPopularHeat = 3;  // That is about seven hits.
  static constexpr Seconds kMinTtl = 3;
  static constexpr Seconds kStaleRetry = 5;

  [[nodiscard]] static Seconds least_lead(Seconds ttl) noexcept { return ttl < 5 ? 1 : 2; }

  // The key's hash comes from the arena's seed, so every process works out the same value.
  [[nodiscard]] static std::uint64_t refresh_id(const Lookup& hit, Time moment) noexcept {
    return hash_bytes(object_bytes(hit.hash.bits), moment);
  }

  [[nodiscard]] static bool claim_fresh(cache::Handle& handle, const Lookup& hit, Time now) noexcept {
    if (hit.heat < kPopularHeat || hit.ttl < kMinTtl) return false;
    const std::uint64_t id = refresh_id(hit, hit.expires_at);
    // The jitter spreads out answers that were stored together, as after a cold start.
    const Seconds jitter = scale_to(static_cast<std::uint32_t>(id >> 32), hit.ttl / 20 + 1);
    return hit.expires_at - now <= least_lead(hit.ttl) + hit.ttl / 20 + jitter && handle.is_first_to_refresh(id);
  }

  [[nodiscard]] static bool claim_stale(cache::Handle& handle, const Lookup& hit, Time now) noexcept {
    return handle.is_first_to_refresh(refresh_id(hit, now - (now - hit.expires_at) % kStaleRetry + 1));
  }
};

}  // namespace larder::dns
