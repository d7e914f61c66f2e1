// To renew an entry is to fetch it again as it expires, although no lookup has asked for it just then. The server
// chooses the entries, since it sees every client's hits, and hands each key to one client, which does the fetching.
#pragma once

#include <array>
#include <atomic>

#include "arena/entry.hpp"

namespace larder::arena {

// A client that has had no lookup for this long is handed no keys, so an idle resolver falls silent.
inline constexpr Seconds kRenewalIdleSeconds = 30;

// Says which entries a client renews, and at what cost. Clients with equal terms share one budget, and any of them may
// be asked to renew what another has stored.
struct alignas(8) RenewalTerms {
  std::uint32_t group = 0;   // Only clients that can fetch each other's entries have the same group.
  std::uint32_t budget = 0;  // Renewals may add this many percent to the fetches. With 0, there are none.

  bool operator==(const RenewalTerms&) const = default;
};

// This part of a ring's control page carries keys from the server to the client. Each key follows its 16-bit size.
// Positions count bytes and wrap. Each side keeps within bounds whatever the other has written.
struct RenewalQueue {
  static constexpr std::uint32_t kBytes = 2 * kKiB;
  using KeyBuffer = std::array<std::uint8_t, kMaxKeyBytes>;

  // The client writes these three.
  alignas(2 * kCacheLineBytes) std::atomic<RenewalTerms> terms;
  std::atomic<std::uint32_t> tail;
  std::atomic<std::uint32_t> repeats;  // This counts the fetches for renewals beyond the first for each key.
  // The server writes these two.
  alignas(2 * kCacheLineBytes) std::atomic<std::uint32_t> head;
  alignas(2 * kCacheLineBytes) std::array<std::uint8_t, kBytes> bytes;

  // Returns false if there is no room.
  [[nodiscard]] bool push(Bytes key) noexcept {
    std::uint32_t position = head.load(std::memory_order_relaxed);
    if (position - tail.load(std::memory_order_acquire) > kBytes - 2 - key.size()) return false;
    bytes[position++ % kBytes] = static_cast<std::uint8_t>(key.size());
    bytes[position++ % kBytes] = static_cast<std::uint8_t>(key.size() >> 8);
    for (const std::uint8_t byte : key) bytes[position++ % kBytes] = byte;
    head.store(position, std::memory_order_release);
    return true;
  }

  // Returns the next key, in `buffer`, or an empty span if there is none.
  [[nodiscard]] Bytes pop(KeyBuffer& buffer) noexcept {
    const std::uint32_t end = head.load(std::memory_order_acquire);
    std::uint32_t position = tail.load(std::memory_order_relaxed);
    if (position == end) return {};
    std::size_t size = bytes[position++ % kBytes];
    size |= std::size_t{bytes[position++ % kBytes]} << 8;
    const bool is_sound = size <= buffer.size() && size <= end - position && end - position <= kBytes;
    const MutableBytes key = MutableBytes(buffer).first(is_sound ? size : 0);
    for (std::uint8_t& byte : key) byte = bytes[position++ % kBytes];
    tail.store(is_sound ? position : end, std::memory_order_release);
    return key;
  }
};
static_assert(sizeof(RenewalTerms) == 8 && offsetof(RenewalQueue, bytes) == 256);

}  // namespace larder::arena
