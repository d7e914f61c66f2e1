// A ring carries one handle's messages to the server. It is a sealed memfd that the client makes: a control page, then
// the messages. The client may die, stop or scribble on it at any time, so the server trusts nothing in it, and the
// client never waits for the server unless asked to.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <memory>

#include "arena/entry.hpp"
#include "arena/format.hpp"
#include "arena/support/base/fd.hpp"

namespace larder::arena {

inline constexpr std::uint32_t kRingDataBytes = 512 * kKiB;
inline constexpr std::size_t kRingControlBytes = 4 * kKiB;
inline constexpr std::size_t kRingBytes = kRingControlBytes + kRingDataBytes;

enum class MessageKind : std::uint8_t {
  skip = 1,  // Fills the ring's end, so that no message wraps.
  hit,
  // An entry follows these.
  insert,
  insert_if_absent,
  erase,
};

struct MessageHeader {
  MessageKind kind;
  Heat level;            // Of a hit: it raises any heat up to this.
  std::uint16_t units;   // The whole message's size, in headers.
  std::uint32_t detail;  // A hit's Offset; otherwise the Epoch.
  std::uint64_t check;   // A hit's KeyHash; otherwise message_checksum().

  [[nodiscard]] std::uint32_t size() const noexcept { return units * std::uint32_t{sizeof(MessageHeader)}; }
};
static_assert(sizeof(MessageHeader) == 16);

[[nodiscard]] constexpr std::uint32_t message_size(std::size_t entry_bytes) noexcept {
  return static_cast<std::uint32_t>(sizeof(MessageHeader) + round_up(entry_bytes, sizeof(MessageHeader)));
}
inline constexpr std::uint32_t kMaxMessageSize = message_size(kMaxEntryBytes);

// Covers the message's place too, so that a scribbled head cannot replay an old one.
[[nodiscard]] constexpr std::uint64_t message_checksum(std::uint64_t digest, MessageKind kind, Epoch epoch,
                                                       std::uint32_t position) noexcept {
  return digest + (std::uint64_t{epoch} << 32 | (position + static_cast<std::uint32_t>(kind))) * 0xd6e8feb86659fd93U;
}

// How soon the server will look at the ring unasked.
enum class Attention : std::uint32_t {
  asleep,    // On its slow timer.
  dozing,    // Within about a millisecond.
  awake,     // Now.
  rejected,  // Never: it held noise.
};

enum class Tally : unsigned { hits, misses, inserts, dropped_inserts };
inline constexpr std::size_t kTallies = 4;

// Positions count bytes and wrap at 2^32. Lines are split by who writes them, and how often.
struct RingControl {
  alignas(2 * kCacheLineBytes) std::atomic<std::uint32_t> head;  // Client: the end of the messages.
  alignas(2 * kCacheLineBytes) std::array<std::atomic<std::uint64_t>, kTallies> tallies;  // Client.
  alignas(2 * kCacheLineBytes) std::atomic<std::uint32_t> tail;  // Server: all before it is applied.
  std::atomic<std::uint32_t> waiting;                            // Client: it sleeps on `tail` as a futex.
  alignas(2 * kCacheLineBytes) std::atomic<Attention> attention;
  // Server: how much of the tallies is in the arena's counters, so that its successor does not add it again.
  alignas(2 * kCacheLineBytes) std::array<std::atomic<std::uint64_t>, kTallies> collected;
};
static_assert(std::is_standard_layout_v<RingControl> && sizeof(RingControl) == 640);

// A mapped ring.
class Ring {
 public:
  // A new ring's descriptor, with its memory reserved. Throws.
  [[nodiscard]] static Fd create();
  // Throws unless `fd` is a ring that cannot shrink under the mapping.
  explicit Ring(int fd);

  [[nodiscard]] RingControl& control() const noexcept { return *reinterpret_cast<RingControl*>(memory_.get()); }
  [[nodiscard]] std::uint8_t* at(std::uint32_t position) const noexcept {
    return memory_.get() + kRingControlBytes + position % kRingDataBytes;
  }
  [[nodiscard]] static std::uint32_t bytes_to_end(std::uint32_t position) noexcept {
    return kRingDataBytes - position % kRingDataBytes;
  }

  // Client: sleeps until the tail is no longer `seen`, or for `timeout`, or less.
  void wait_for_tail(std::uint32_t seen, std::chrono::microseconds timeout) const noexcept;
  // Server.
  void publish_tail(std::uint32_t tail) const noexcept;

 private:
  struct Unmap {
    void operator()(std::uint8_t* memory) const noexcept;
  };

  std::unique_ptr<std::uint8_t, Unmap> memory_;
};

}  // namespace larder::arena
