#pragma once

#include <vector>

#include "arena/ring.hpp"
#include "server/store/cache.hpp"

namespace larder::server {

// A batch holds messages that were copied out of a ring, so that the client cannot change them once they are checked.
struct Batch {
  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(arena::kMaxMessageSize + arena::kLongHeaderBytes);
  std::vector<Message> messages;
};

// This is the server's end of a ring. It copies messages out, and checks them.
class RingReader {
 public:
  // A batch has about this many bytes at most, so that one client cannot keep the others waiting.
  static constexpr std::uint32_t kBatchBytes = 16 * kKiB;

  using Tallies = std::array<std::uint64_t, arena::kTallies>;

  // Resumes at the ring's tail, where the last server stopped. Throws if `fd` is not a ring.
  explicit RingReader(int fd);

  // Reads the next batch. Returns false at an invalid message, and then `batch` has the valid ones before it.
  [[nodiscard]] bool read(Batch& batch);
  // Returns whether the last read() left messages that were there when it began.
  [[nodiscard]] bool was_cut_short() const noexcept { return tail_ != head_seen_; }
  // Tells the client that what was read is applied.
  void acknowledge() const noexcept { ring_.publish_tail(tail_); }
  void set_attention(arena::Attention attention) const noexcept;

  [[nodiscard]] std::uint32_t tail() const noexcept { return tail_; }
  [[nodiscard]] std::uint32_t queued_bytes() const noexcept {
    return ring_.control().head.load(std::memory_order_acquire) - tail_;
  }
  [[nodiscard]] Seconds stale_window() const noexcept {
    return ring_.control().stale_window.load(std::memory_order_relaxed);
  }
  [[nodiscard]] arena::RenewalTerms renewal_terms() const noexcept {
    return ring_.control().renewals.terms.load(std::memory_order_relaxed);
  }
  [[nodiscard]] bool offer_renewal(Bytes key) const noexcept { return ring_.control().renewals.push(key); }
  [[nodiscard]] std::string profile() const { return ring_.read_profile(); }
  // Returns what the client has counted since the last call.
  [[nodiscard]] Tallies collect() noexcept;
  [[nodiscard]] std::uint32_t collect_repeats() noexcept;
  [[nodiscard]] const Tallies& collected() const noexcept { return collected_; }

 private:
  [[nodiscard]] bool parse_message(Bytes message, const arena::MessageHeader& header, Batch& batch) const;

  arena::Ring ring_;
  std::uint32_t tail_;
  std::uint32_t head_seen_ = 0;
  Tallies collected_{};
  std::uint32_t repeats_collected_ = ring_.control().renewals.repeats.load();
};

}  // namespace larder::server
