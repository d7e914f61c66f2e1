// The protocol of the table of open misses (arena/miss_table.hpp).
//
// The first process to miss on a key claims a slot and becomes the key's holder. Others that miss on it find the slot,
// and look in the arena again and again until the answer is there or the claim ends. A claim ends by itself after
// kClaimLife, so nobody has to clean up after a holder that dies.
#pragma once

#include <chrono>

#include "arena/miss_table.hpp"

namespace larder::cache {

// One process's part in an open miss. It is plain data, so a ticket can carry it.
struct MissRole {
  enum class Kind : std::uint32_t {
    alone,   // It asks the upstream, and nobody waits for it.
    holder,  // It asks the upstream, and must call OpenMisses::end().
    waiter,  // It waits for the holder.
  };

  Kind kind = Kind::alone;
  std::uint32_t slot = 0;
  std::uint64_t state = 0;  // This is the slot's state when the role began.
};

// What a waiter sees of its holder's claim.
enum class ClaimState {
  asking,
  stored,  // The answer is on its way to the arena.
  ended,
};

// A view of the table. Times are milliseconds on the arena's clock.
class OpenMisses {
 public:
  using Milliseconds = std::chrono::milliseconds;

  // Nearly every upstream answers within this time.
  static constexpr Milliseconds kClaimLife{500};
  // A holder's answer is in its ring and not yet in the arena, so its claim stays for this much longer.
  static constexpr Milliseconds kStoreDelay{50};
  static constexpr Milliseconds kLongestWait = kClaimLife + 2 * kStoreDelay;
  static constexpr std::size_t kMaxKeyBytes = (arena::MissTable::kKeyWords - 1) * sizeof(std::uint64_t);

  explicit OpenMisses(arena::MissTable& table) noexcept : table_(table) {}

  // Makes the caller a waiter if the key has a holder, and else its holder. The caller is alone if the key's set is
  // full, or if the key has a holder and `may_wait` is false. Requires key.size() <= kMaxKeyBytes.
  [[nodiscard]] MissRole join(Bytes key, bool may_wait, Milliseconds now) const noexcept;

  // Returns `ended` within kLongestWait of join(), whatever the table holds.
  [[nodiscard]] ClaimState claim_state(const MissRole& waiter, Milliseconds now) const noexcept;

  // Ends a holder's claim. If it has `stored` no answer, the waiters are released at once.
  void end(const MissRole& holder, bool stored, Milliseconds now) const noexcept;

 private:
  arena::MissTable& table_;
};

}  // namespace larder::cache
