#include "client/common/xdp/rings.hpp"

#include <atomic>

#include "client/common/xdp/interface.hpp"

namespace larder::xdp {
namespace {

std::uint32_t load(std::uint32_t& word) noexcept { return std::atomic_ref(word).load(std::memory_order_acquire); }
void store(std::uint32_t& word, std::uint32_t value) noexcept {
  std::atomic_ref(word).store(value, std::memory_order_release);
}

template <typename Slot>
std::uint32_t size_of(const Ring<Slot>& ring) noexcept {
  const std::uint32_t consumed = load(*ring.consumer);
  return load(*ring.producer) - consumed;
}

}  // namespace

Rings::Rings(const Parts& parts) noexcept
    : parts_(parts), mask_(static_cast<std::uint32_t>(parts.memory.size() / kFrameBytes - 1)) {}

void Rings::fill() const noexcept {
  for (std::uint32_t i = 0; i < frame_count(); ++i) parts_.fill.slots[i] = i * kFrameBytes;
  store(*parts_.fill.producer, frame_count());
}

void Rings::recover() const noexcept {
  if (load(parts_.record->is_committed) != 0) publish();
  const Frame dropped{};
  while (*parts_.receive.consumer != parts_.record->claimed) finish({&dropped, 1});
}

std::span<Rings::Frame> Rings::take(std::span<Frame> room) const noexcept {
  const std::uint32_t first = *parts_.receive.consumer;
  const auto count = static_cast<std::uint32_t>(std::min<std::size_t>(size_of(parts_.receive), room.size()));
  store(parts_.record->claimed, first + count);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // No write to a frame may come before the claim.
  for (std::uint32_t i = 0; i < count; ++i) {
    const xdp_desc& received = parts_.receive.slots[(first + i) & mask_];
    room[i] = {&parts_.memory[received.addr], received.len, kFrameBytes - received.addr % kFrameBytes};
    __builtin_prefetch(room[i].data, 1);
    __builtin_prefetch(room[i].data + kCacheLineBytes, 1);
  }
  return room.first(count);
}

void Rings::finish(std::span<const Frame> frames) const noexcept {
  XdpIndexes next{*parts_.receive.consumer, *parts_.transmit.producer, *parts_.completion.consumer,
                  *parts_.fill.producer};
  for (const Frame& frame : frames) {
    const __u64 address = parts_.receive.slots[next.received++ & mask_].addr;
    if (frame.reply_size == 0) {
      parts_.fill.slots[next.filled++ & mask_] = address;
    } else {
      parts_.transmit.slots[next.transmitted++ & mask_] = {address, static_cast<std::uint32_t>(frame.reply_size)};
    }
  }
  for (const std::uint32_t end = load(*parts_.completion.producer); next.completed != end;)
    parts_.fill.slots[next.filled++ & mask_] = parts_.completion.slots[next.completed++ & mask_];

  parts_.record->next = next;
  store(parts_.record->is_committed, 1);
  publish();
}

void Rings::publish() const noexcept {
  const XdpIndexes& next = parts_.record->next;
  // The consumers move first, so that the kernel never gets a frame that still takes up a slot of another ring.
  store(*parts_.receive.consumer, next.received);
  store(*parts_.completion.consumer, next.completed);
  store(*parts_.transmit.producer, next.transmitted);
  store(*parts_.fill.producer, next.filled);
  store(parts_.record->is_committed, 0);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // The next record must not be begun before that.
}

// The allowance starts afresh from the program's count each time, so a redirect that failed does not use it up for
// good.
void Rings::allow_more() const noexcept {
  const std::uint32_t redirected = load(parts_.record->redirected);
  const std::uint32_t held = std::min(size_of(parts_.receive) + outgoing(), most_waiting());
  store(parts_.record->allowed, redirected + most_waiting() - held);
}

void Rings::allow_none() const noexcept { store(parts_.record->allowed, load(parts_.record->redirected)); }

bool Rings::has_unsent() const noexcept { return size_of(parts_.transmit) != 0; }

std::uint32_t Rings::outgoing() const noexcept { return *parts_.transmit.producer - *parts_.completion.consumer; }

std::uint32_t Rings::frames_in_rings() const noexcept {
  return size_of(parts_.fill) + size_of(parts_.receive) + size_of(parts_.transmit) + size_of(parts_.completion);
}

}  // namespace larder::xdp
