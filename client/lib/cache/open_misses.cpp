#include "client/lib/cache/open_misses.hpp"

#include <algorithm>
#include <cassert>

#include "arena/support/base/hash.hpp"

namespace larder::cache {
namespace {

using arena::MissTable;
using Milliseconds = OpenMisses::Milliseconds;

// A slot's state is one word, so that one compare-and-swap claims or releases it.
//
//   bit   0               44                     62      64
//         end of claim    part of key's hash     phase
struct SlotState {
  enum class Phase : std::uint64_t { free, writing_key, asking, stored };

  static constexpr unsigned kTagShift = 44;
  static constexpr unsigned kPhaseShift = 62;
  static constexpr std::uint64_t kTagMask = (1U << (kPhaseShift - kTagShift)) - 1;

  std::uint64_t word;

  static SlotState of(Phase phase, std::uint64_t tag, Milliseconds ends_at) noexcept {
    return {static_cast<std::uint64_t>(phase) << kPhaseShift | tag << kTagShift | ends_at.count()};
  }
  [[nodiscard]] Phase phase() const noexcept { return static_cast<Phase>(word >> kPhaseShift); }
  [[nodiscard]] std::uint64_t tag() const noexcept { return word >> kTagShift & kTagMask; }
  [[nodiscard]] Milliseconds ends_at() const noexcept { return Milliseconds(word % (std::uint64_t{1} << kTagShift)); }

  // No holder writes an end that lies further ahead than this, so such a state is noise. The extra time is for a
  // holder that read its clock just after `now` was read.
  [[nodiscard]] bool is_claimed(Milliseconds now) const noexcept {
    return phase() != Phase::free && now < ends_at() &&
           ends_at() <= now + OpenMisses::kClaimLife + OpenMisses::kStoreDelay;
  }

  // Two claims within one millisecond get different ends, or else the first one's waiters would wait for the second.
  [[nodiscard]] Milliseconds end_of_next_claim(Milliseconds now) const noexcept {
    const Milliseconds usual = now + OpenMisses::kClaimLife;
    return ends_at() >= usual && ends_at() < usual + OpenMisses::kStoreDelay ? ends_at() + Milliseconds(1) : usual;
  }
};

// A key in the form that the table has it.
class KeyWords {
 public:
  using Shared = std::array<MissTable::Word, MissTable::kKeyWords>;

  explicit KeyWords(Bytes key) noexcept : count_(1 + round_up(key.size(), 8) / 8) {
    words_[count_ - 1] = 0;
    words_[0] = key.size();
    copy_bytes(reinterpret_cast<std::uint8_t*>(&words_[1]), key);
  }

  void touch(const volatile Shared::value_type* slot) const noexcept {
    for (const std::size_t i : {std::size_t{0}, count_ - 1}) (void)slot[i].load(std::memory_order_relaxed);
  }
  void write_to(Shared& slot) const noexcept {
    for (std::size_t i = 0; i < count_; ++i) slot[i].store(words_[i], std::memory_order_relaxed);
  }
  [[nodiscard]] bool equals(const Shared& slot) const noexcept {
    return std::equal(words_.begin(), words_.begin() + count_, slot.begin());
  }

 private:
  std::size_t count_;
  std::array<std::uint64_t, MissTable::kKeyWords> words_;
};

}  // namespace

MissRole OpenMisses::join(Bytes key, bool may_wait, Milliseconds now) const noexcept {
  using enum SlotState::Phase;
  assert(key.size() <= kMaxKeyBytes);
  const KeyWords words(key);
  const std::uint64_t hash = hash_bytes(key);
  const std::uint64_t tag = hash >> 32 & SlotState::kTagMask;
  const auto first = static_cast<std::uint32_t>(hash % MissTable::kSets * MissTable::kWays);

  // Two processes that miss at the same moment choose the same slot. The one that loses looks again until the other has
  // written its key, but for some tens of microseconds at most, since the other may have died.
  constexpr unsigned kAttempts = 2000;
  for (unsigned attempt = 0; attempt < kAttempts; ++attempt) {
    MissRole vacancy;
    int best_rank = 0;
    bool is_being_written = false;
    for (std::uint32_t slot = first; slot < first + MissTable::kWays; ++slot) {
      // Pairs with the release store below, so that the key is seen whole.
      const SlotState state{table_.states[slot].load(std::memory_order_acquire)};
      const bool is_claimed = state.is_claimed(now);
      if (is_claimed && state.tag() == tag) {
        is_being_written |= state.phase() == writing_key;
        if (state.phase() != writing_key && words.equals(table_.keys[slot])) {
          return may_wait ? MissRole{MissRole::Kind::waiter, slot, state.word} : MissRole{};
        }
      }
      // A slot whose answer is stored is nearly done with, so it may be taken if no other is free.
      const int rank = !is_claimed ? 2 : state.phase() == stored ? 1 : 0;
      if (rank > best_rank) vacancy = {MissRole::Kind::holder, slot, state.word};
      best_rank = std::max(best_rank, rank);
    }
    if (is_being_written) continue;
    if (best_rank == 0) break;

    // A page fault while writing the key would keep the others looking for too long.
    words.touch(table_.keys[vacancy.slot].data());
    MissTable::Word& state = table_.states[vacancy.slot];
    const Milliseconds ends_at = SlotState{vacancy.state}.end_of_next_claim(now);
    if (!state.compare_exchange_strong(vacancy.state, SlotState::of(writing_key, tag, ends_at).word)) continue;
    words.write_to(table_.keys[vacancy.slot]);
    vacancy.state = SlotState::of(asking, tag, ends_at).word;
    state.store(vacancy.state, std::memory_order_release);
    return vacancy;
  }
  return {};
}

ClaimState OpenMisses::claim_state(const MissRole& waiter, Milliseconds now) const noexcept {
  const SlotState joined{waiter.state};
  const SlotState state{table_.states[waiter.slot % table_.states.size()].load(std::memory_order_acquire)};
  // A later holder or a scribbler could keep the slot claimed for ever, so the wait has an end of its own.
  const bool is_stored = state.phase() == SlotState::Phase::stored && state.tag() == joined.tag();
  const bool is_in_time = state.is_claimed(now) && now < joined.ends_at() + kStoreDelay;
  if (!is_in_time || (!is_stored && state.word != joined.word)) return ClaimState::ended;
  return is_stored ? ClaimState::stored : ClaimState::asking;
}

void OpenMisses::end(const MissRole& holder, bool stored, Milliseconds now) const noexcept {
  SlotState ours{holder.state};
  const SlotState next = stored ? SlotState::of(SlotState::Phase::stored, ours.tag(), now + kStoreDelay)
                                : SlotState::of(SlotState::Phase::free, 0, ours.ends_at());
  // This fails if the claim has run out and the slot has another holder.
  table_.states[holder.slot % table_.states.size()].compare_exchange_strong(ours.word, next.word);
}

}  // namespace larder::cache
