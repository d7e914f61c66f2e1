#pragma once

#include <cassert>
#include <optional>
#include <string>

#include "arena/cache_dir.hpp"
#include "arena/index.hpp"
#include "arena/miss_table.hpp"
#include "arena/ring.hpp"

namespace larder::cache {

// A handle's way to the server: the writing end of its ring, and the socket that hands the ring over and wakes the
// server. The ring outlasts any one server, so what is queued while there is none is applied when one returns.
class Channel {
 public:
  explicit Channel(arena::CacheDir directory);

  void count_hit() noexcept { count(arena::Tally::hits); }
  void count(arena::Tally tally) noexcept {
    if (!has_ring()) return;
    auto& total = ring_->control().tallies[static_cast<unsigned>(tally)];
    total.store(total.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  // Tells the server of a hit, or with kNoOffset of a miss, without a system call. Reports take at most half of the
  // ring, which leaves the rest for inserts.
  void report_hit(arena::KeyHash hash, arena::Offset offset, arena::Heat level) noexcept {
    if (!has_ring() || !holds_at_most(arena::kRingDataBytes / 2)) return;
    // The server's CPU read these cache lines last, so a store to one would stall. This asks for them ahead of time.
    __builtin_prefetch(ring_->at(head_ + 8 * kCacheLineBytes), 1);
    publish({arena::MessageKind::hit, level, 1, offset, hash.bits});
  }

  // Queues an insert or an erase. Returns false if the ring is full.
  bool send(arena::MessageKind kind, const arena::EntryFields& fields, arena::Epoch epoch, bool renewable) noexcept;

  // Returns null while there is no ring.
  [[nodiscard]] arena::RenewalQueue* renewals() const noexcept {
    return has_ring() ? &ring_->control().renewals : nullptr;
  }
  [[nodiscard]] std::uint64_t tally(arena::Tally tally) const noexcept {
    return has_ring() ? ring_->control().tallies[static_cast<unsigned>(tally)].load(std::memory_order_relaxed) : 0;
  }

  // Makes a ring and connects, as needed, and notices a server that has gone. Returns whether it has just connected.
  bool maintain() noexcept;
  // Returns whether the server of this connection has yet to announce itself. Version 0.1.0 never does.
  [[nodiscard]] bool awaits_announcement() const noexcept { return connected() && !is_announced_; }
  void read_announcement() noexcept;
  // Returns null if no server has handed one over.
  [[nodiscard]] arena::MissTable* miss_table() const noexcept {
    return miss_table_ ? reinterpret_cast<arena::MissTable*>(miss_table_->data()) : nullptr;
  }

  // Puts these in the ring, where the server looks for them. See arena::RingControl.
  void describe(Seconds stale_window, std::string_view profile);
  void set_renewal_terms(const arena::RenewalTerms& terms) noexcept;
  void wake() noexcept;
  void wait_for_progress(std::uint32_t seen_tail, std::chrono::microseconds timeout) noexcept;

  [[nodiscard]] bool has_ring() const noexcept { return *ring_is_ours_; }
  [[nodiscard]] bool connected() const noexcept { return has_ring() && socket_; }
  // These two require has_ring().
  [[nodiscard]] std::uint32_t head() const noexcept { return head_; }
  [[nodiscard]] std::uint32_t tail() const noexcept {
    assert(has_ring());
    return ring_->control().tail.load(std::memory_order_acquire);
  }
  // Returns whether an insert or an erase has yet to be applied.
  [[nodiscard]] bool has_queued() const noexcept { return has_ring() && head_ - last_change_ < head_ - tail(); }
  [[nodiscard]] const std::string& last_error() const noexcept { return last_error_; }

 private:
  struct UnmapPage {
    void operator()(bool* page) const noexcept;
  };

  // Reading the tail costs a cache miss, since the server writes it. So it is read only if the last reading is not
  // enough.
  [[nodiscard]] bool holds_at_most(std::uint32_t bytes) noexcept {
    if (head_ - known_tail_ > bytes) known_tail_ = tail();
    return head_ - known_tail_ <= bytes;
  }
  void publish(const arena::MessageHeader& header) noexcept {
    store_unaligned(ring_->at(head_), header);
    head_ += header.size();
    ring_->control().head.store(head_, std::memory_order_release);
  }
  void make_ring();
  void write_description() noexcept;
  void connect();
  void check_connection();

  // This flag lies on a page that the kernel zeroes in a forked child, which must not write to its parent's ring.
  std::unique_ptr<bool, UnmapPage> ring_is_ours_;
  std::optional<arena::Ring> ring_;
  std::uint32_t head_ = 0;
  std::uint32_t known_tail_ = 0;
  std::uint32_t last_change_ = 0;  // This is the ring position just after the last insert or erase.
  Fd ring_fd_;
  Fd socket_;
  bool is_announced_ = false;
  std::optional<arena::SealedMemory> miss_table_;
  Seconds stale_window_ = 0;
  std::string profile_;
  arena::RenewalTerms renewal_terms_;
  arena::CacheDir directory_;
  std::string wake_packet_;
  std::string last_error_;
  std::string refusal_;
};

}  // namespace larder::cache
