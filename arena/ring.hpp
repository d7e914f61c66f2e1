// A ring carries one handle's messages to the server. It is a sealed memfd that the client makes: a control page, then
// the messages. The client may die, stop or scribble on it at any time, so the server trusts nothing in it. The client
// never waits for the server unless its caller asks it to.
//
// The server applies a batch of messages and only then advances `tail`. If it dies in between, the next server applies
// that one batch again, once its client has attached. This replay is as safe as a late first delivery:
//  - An entry carries its discard time, so a replay never makes it live longer.
//  - An insert carries the purge epoch of its miss, and the arena keeps the current epoch. So a replay never undoes a
//    purge: the purge erases the entry, or the server refuses the insert.
//  - The batch is replayed in order, so the ring's last message for each key still wins. Readers may briefly see that
//    key's earlier values from the batch again.
//  - Rings have no order among themselves, and the new server may serve another ring first. So a replayed insert can
//    replace a newer entry from another ring, or undo that ring's erase, until its own discard time. A replayed erase
//    can remove a newer entry, which costs a miss.
//  - The arena's counters count the batch twice, and a replayed hit may raise an entry's heat one more step.
#pragma once

#include <array>
#include <atomic>
#include <chrono>

#include "arena/entry.hpp"
#include "arena/format.hpp"
#include "arena/renewal_queue.hpp"
#include "arena/sealed_memory.hpp"

namespace larder::arena {

inline constexpr std::uint32_t kRingDataBytes = 512 * kKiB;
inline constexpr std::size_t kRingControlBytes = 4 * kKiB;
inline constexpr std::size_t kRingBytes = kRingControlBytes + kRingDataBytes;

enum class MessageKind : std::uint8_t {
  skip = 1,  // This fills the rest of the ring, so that no message wraps around its end.
  hit,       // With kNoOffset, this reports a miss. Version 0.1.0 then finds no entry, and ignores it.
  // An entry follows the header of these three kinds.
  insert,
  insert_if_absent,
  erase,
};

struct MessageHeader {
  MessageKind kind;
  // A hit raises the entry's heat by one step if that heat is at most this. An insert has kRenewable here, or 0.
  Heat level;
  std::uint16_t units;   // This is the whole message's size, in units of 16 bytes.
  std::uint32_t detail;  // A hit has the entry's Offset here. Other kinds have the purge epoch.
  std::uint64_t check;   // A hit has the KeyHash here. Other kinds have message_checksum().

  [[nodiscard]] std::uint32_t size() const noexcept { return units * std::uint32_t{sizeof(MessageHeader)}; }
};
static_assert(sizeof(MessageHeader) == 16);

// This marks an insert whose entry can be renewed under the ring's RenewalTerms.
inline constexpr Heat kRenewable = 1;

[[nodiscard]] constexpr std::uint32_t message_size(std::size_t entry_bytes) noexcept {
  return static_cast<std::uint32_t>(sizeof(MessageHeader) + round_up(entry_bytes, sizeof(MessageHeader)));
}
inline constexpr std::uint32_t kMaxMessageSize = message_size(kMaxEntryBytes);

// The checksum covers the message's position too, so that a corrupted `head` cannot replay an old message.
[[nodiscard]] constexpr std::uint64_t message_checksum(std::uint64_t digest, MessageKind kind, Epoch epoch,
                                                       std::uint32_t position) noexcept {
  return digest + (std::uint64_t{epoch} << 32 | (position + static_cast<std::uint32_t>(kind))) * 0xd6e8feb86659fd93U;
}

// Says how soon the server will read the ring without being woken. It lets a client skip most `wake` packets.
//
// Both sides write this word. The server stores `asleep` or `dozing` before each wait, and `rejected` when it drops the
// ring. The client stores only `awake`, just before it sends `wake`, by a compare-and-swap that cannot overwrite
// `rejected`. No race on the word loses a message:
//  - The client may publish a message and read an old value, just as the server stores `asleep` and finds the ring
//    empty. The message then waits for the server's timer, at most 50 ms.
//  - The server may overwrite a new `awake`. That costs one needless `wake` packet.
//  - The client may stop between storing `awake` and sending `wake`. Its messages then wait for the timer too.
enum class Attention : std::uint32_t {
  asleep,    // The server will read it within 50 ms.
  dozing,    // The server will read it within about a millisecond.
  awake,     // The client has sent `wake`, and need not send another.
  rejected,  // The ring held an invalid message, and the server will never read it again.
};

// A client counts these events in its ring, and the server adds them to the arena's counters.
enum class Tally : unsigned { hits, misses, inserts, dropped_inserts };
inline constexpr std::size_t kTallies = 4;

// This is the ring's control page. Positions count bytes and wrap at 2^32. Fields lie on separate cache lines according
// to who writes them, and how often.
struct RingControl {
  // The client writes `head`, which is the end of the messages, the stale window that it asks for, and the tallies.
  alignas(2 * kCacheLineBytes) std::atomic<std::uint32_t> head;
  std::atomic<Seconds> stale_window;
  alignas(2 * kCacheLineBytes) std::array<std::atomic<std::uint64_t>, kTallies> tallies;
  // The server writes `tail`, and has applied every message before it.
  alignas(2 * kCacheLineBytes) std::atomic<std::uint32_t> tail;
  std::atomic<std::uint32_t> waiting;  // The client sets this while it sleeps on `tail` as a futex.
  alignas(2 * kCacheLineBytes) std::atomic<Attention> attention;
  // The server notes here how much of each tally it has added to the arena's counters, so that the next server does not
  // add it again.
  alignas(2 * kCacheLineBytes) std::array<std::atomic<std::uint64_t>, kTallies> collected;
  // The client may describe itself here. The server passes these bytes on to whoever asks, and does not read them.
  alignas(2 * kCacheLineBytes) std::atomic<std::uint32_t> profile_bytes;
  std::array<char, 508> profile;
  RenewalQueue renewals;
};
static_assert(offsetof(RingControl, renewals) == 1152 && sizeof(RingControl) <= kRingControlBytes);
static_assert(std::is_standard_layout_v<RingControl> && offsetof(RingControl, profile_bytes) == 640);

// Maps a ring, for either side.
class Ring {
 public:
  // Returns the descriptor of a new ring, whose memory is reserved. Throws on failure.
  [[nodiscard]] static Fd create();
  // Throws unless `fd` is a ring that cannot shrink under the mapping.
  explicit Ring(int fd);

  [[nodiscard]] RingControl& control() const noexcept { return *reinterpret_cast<RingControl*>(memory_.data()); }
  [[nodiscard]] std::uint8_t* at(std::uint32_t position) const noexcept {
    return memory_.data() + kRingControlBytes + position % kRingDataBytes;
  }
  [[nodiscard]] static std::uint32_t bytes_to_end(std::uint32_t position) noexcept {
    return kRingDataBytes - position % kRingDataBytes;
  }

  void write_profile(std::string_view profile) const noexcept;
  // The result may be torn if the client is writing it, and any client may put noise there.
  [[nodiscard]] std::string read_profile() const;

  // The client calls this to sleep until the tail differs from `seen`, for at most `timeout`. It may return early.
  void wait_for_tail(std::uint32_t seen, std::chrono::microseconds timeout) const noexcept;
  // The server calls this to advance the tail and wake a waiting client.
  void publish_tail(std::uint32_t tail) const noexcept;

 private:
  SealedMemory memory_;
};

}  // namespace larder::arena
