#pragma once

#include <chrono>
#include <memory>

#include "arena/prefetcher.hpp"
#include "client/lib/cache/attachment.hpp"
#include "client/lib/cache/channel.hpp"
#include "client/lib/cache/flush_budget.hpp"
#include "client/lib/cache/open_misses.hpp"

namespace larder::cache {

// One thread's access to the cache, as keys and values.
//
// It works with no arena and no server: lookups then miss and inserts are dropped, and it picks both up when they
// appear. That upkeep happens on a miss, an insert or maintain(), never on a hit. A forked child may go on using it.
class Handle {
 public:
  explicit Handle(const arena::CacheDir& directory);

  // A lookup calls hash(), then prefetch(), then find(). prefetch() overlaps the lookup's waits for memory with those
  // of the rest of its batch. For a single lookup it overlaps them with `meanwhile`, which must not use the handle.
  [[nodiscard]] arena::KeyHash hash(Bytes key) noexcept {
    const arena::Arena* arena = attachment_.current();
    return arena != nullptr ? arena->hash(key) : arena::KeyHash{};
  }
  void prefetch(std::span<arena::LookupPrefetcher> prefetchers) noexcept {
    if (const arena::Arena* arena = attachment_.current()) arena::prefetch_batch(*arena, prefetchers);
  }
  template <typename Work>
  void prefetch(arena::LookupPrefetcher& prefetcher, arena::Expect expect, const Work& meanwhile) noexcept {
    const arena::Arena* arena = attachment_.current();
    arena != nullptr ? arena::prefetch_single(*arena, prefetcher, expect, meanwhile) : meanwhile();
  }
  // Returns a copy of the entry that is valid until the next find(), or null for a miss.
  [[nodiscard]] const arena::Entry* find(Bytes key, arena::KeyHash hash, Time now) noexcept;
  [[nodiscard]] const arena::Entry* find(Bytes key, const arena::LookupPrefetcher& prefetcher, Time now) noexcept {
    const arena::Arena* arena = attachment_.current();
    if (arena == nullptr || !prefetcher.fetch(*arena, key, *buffer_)) return find(key, prefetcher.hash(), now);
    return found_unless_discarded(now);
  }
  [[nodiscard]] const arena::Entry* find(Bytes key, Time now) noexcept { return find(key, hash(key), now); }

  // The caller counts each lookup itself, since an entry that was found may not serve. count_hit() and raise_heat()
  // apply to the entry of the last find(), and raise_heat() only raises its heat.
  void count_hit(arena::KeyHash hash) noexcept {
    channel_.count_hit();
    raise_heat(hash);
  }
  void raise_heat(arena::KeyHash hash) noexcept {
    const arena::Heat level = arena::level_from(random_.next());
    if (arena::is_reported(level, buffer_->entry().heat(), hash.bits < sample_bound_))
      channel_.report_hit(hash, buffer_->offset(), level);
  }
  void count_miss(arena::KeyHash hash) noexcept;
  // Returns how many lookups have been counted. It starts again in a forked child.
  [[nodiscard]] std::uint64_t lookups() const noexcept {
    return channel_.tally(arena::Tally::hits) + channel_.tally(arena::Tally::misses);
  }

  // Returns the purge epoch. Take it at the miss and give it to insert(), so that an answer in flight cannot undo a
  // purge.
  [[nodiscard]] arena::Epoch epoch() noexcept;

  // These queue a message for the server. They return false if it was dropped, because the ring is full, there is no
  // arena, or the entry is too large.
  bool insert(const arena::EntryFields& fields, arena::Epoch epoch, bool renewable = false) noexcept;
  bool insert_if_absent(const arena::EntryFields& fields, arena::Epoch epoch) noexcept;
  bool erase(Bytes key) noexcept;

  // Waits until the ring can take any one message. Bulk loads call it, since they would rather wait than drop.
  [[nodiscard]] bool wait_for_room(std::chrono::milliseconds timeout) noexcept;
  // Waits until the server has applied everything queued so far.
  [[nodiscard]] bool flush(std::chrono::milliseconds timeout) noexcept;
  // Call it just before a miss's reply goes out, so that the client's next query is a hit in any process. It flushes
  // unless that would cost real time, as it would under a stream of misses or while the server is slow, stopped or
  // absent.
  void flush_briefly() noexcept;
  [[nodiscard]] bool has_queued() const noexcept { return channel_.has_queued(); }

  // Asks every writer to keep entries for this long past their expiry, and tells `larder doctor` about this handle.
  void describe(Seconds stale_window, std::string_view profile) { channel_.describe(stale_window, profile); }
  // Returns the longest stale window that any attached handle has asked for.
  [[nodiscard]] Seconds stale_window() noexcept;

  // These three are the client's side of arena/renewal_queue.hpp. The key is empty if there is none to renew.
  void set_renewal_terms(const arena::RenewalTerms& terms) noexcept { channel_.set_renewal_terms(terms); }
  [[nodiscard]] Bytes next_to_renew(arena::RenewalQueue::KeyBuffer& buffer) const noexcept;
  void count_repeated_renewal() const noexcept;

  // These three are OpenMisses's calls, on the server's table. With no table or no server, every caller is alone.
  [[nodiscard]] MissRole join_miss(Bytes key, bool may_wait) noexcept;
  [[nodiscard]] ClaimState claim_state(const MissRole& waiter) const noexcept;
  void end_miss(const MissRole& role, bool stored) const noexcept;
  // Returns true for the first of the host's handles to call it with this hash. With no table, it does so once for each
  // handle. It takes no lock and makes no system call.
  [[nodiscard]] bool is_first_to_refresh(std::uint64_t hash) noexcept;

  // Attaches and reconnects as needed. Call it about once a second, in case there is nothing but hits.
  void maintain() noexcept;
  // Does the same if that is due. It is cheap enough for every miss.
  void maintain_if_due() noexcept;

  [[nodiscard]] const arena::Arena* arena() noexcept { return attachment_.current(); }
  [[nodiscard]] bool connected() const noexcept { return channel_.connected(); }
  // Returns one line that says why there is no arena or no server. It is empty if all is well.
  [[nodiscard]] const std::string& last_error() const noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] const arena::Entry* found_unless_discarded(Time now) const noexcept {
    return now < buffer_->entry().discard_at() ? &buffer_->entry() : nullptr;
  }
  bool send(arena::MessageKind kind, const arena::EntryFields& fields, arena::Epoch epoch,
            bool renewable = false) noexcept;
  bool wait_until_queued_at_most(std::uint32_t bytes, std::chrono::milliseconds timeout) noexcept;

  Attachment attachment_;
  Channel channel_;
  std::unique_ptr<arena::EntryBuffer> buffer_;
  FastRandom random_;
  std::uint64_t sample_bound_ = 0;  // This is a copy from the arena's geometry, which maintain() keeps up to date.
  std::chrono::nanoseconds maintain_at_{};
  std::chrono::nanoseconds expects_announcement_until_{};
  FlushBudget flush_budget_;
  std::array<std::atomic<std::uint32_t>, 1024> own_refresh_marks_{};
  // This was the ring's tail when flush_briefly() last gave up on the server.
  std::optional<std::uint32_t> stalled_at_;
};

}  // namespace larder::cache
