#pragma once

#include <atomic>

#include "arena/support/base/hash.hpp"
#include "arena/support/base/random.hpp"
#include "client/resolver/clock.hpp"
#include "client/resolver/config/config.hpp"
#include "client/resolver/shared_array.hpp"

namespace larder::resolver {

// Caps how often each client may do something, over all workers. A client that has been idle may use a second's worth
// at once.
//
// This is the generic cell rate algorithm: a client's one word of state is the time up to which it has used its
// allowance. The words have no keys, so a flood of new addresses can push nobody out. In return, a client is limited
// along with any other that hashes to its word.
class RateLimiter {
 public:
  explicit RateLimiter(const RateLimit& limit)
      : limit_(limit),
        interval_(limit.per_second == 0 ? 0 : kBurst.count() / limit.per_second),
        used_until_(limit.per_second == 0 ? 0 : kWords) {}

  [[nodiscard]] bool is_on() const noexcept { return limit_.per_second != 0; }

  // Uses up some of the client's allowance, or returns false if none is left. Requires is_on().
  [[nodiscard]] bool admits(const Address& client, Clock::time_point now) const noexcept {
    const auto prefix = dns::Subnet::of(client.ip(), client.is_v6() ? limit_.ipv6_prefix : limit_.ipv4_prefix);
    std::atomic<Clock::rep>& word = used_until_[hash_bytes(object_bytes(prefix), seed_) % kWords];
    const Clock::rep ticks = now.time_since_epoch().count();
    for (Clock::rep seen = word.load(std::memory_order_relaxed);;) {
      const Clock::rep next = std::max(seen, ticks) + interval_;
      if (next > ticks + kBurst.count()) return false;
      if (word.compare_exchange_weak(seen, next, std::memory_order_relaxed)) return true;
    }
  }

 private:
  static constexpr std::size_t kWords = 1 << 19;
  static constexpr Clock::duration kBurst = std::chrono::seconds(1);

  RateLimit limit_;
  Clock::rep interval_;
  std::uint64_t seed_ = random_seed();
  SharedArray<std::atomic<Clock::rep>> used_until_;
};

}  // namespace larder::resolver
