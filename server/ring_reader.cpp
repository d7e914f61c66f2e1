#include "server/ring_reader.hpp"

#include <utility>

namespace larder::server {

using arena::MessageHeader;
using arena::MessageKind;

RingReader::RingReader(int fd) : ring_(fd), tail_(ring_.control().tail.load(std::memory_order_relaxed)) {
  for (std::size_t i = 0; i < collected_.size(); ++i) collected_[i] = ring_.control().collected[i].load();
}

bool RingReader::read(Batch& batch) {
  batch.messages.clear();
  const std::uint32_t queued = queued_bytes();
  head_seen_ = tail_ + queued;
  if (queued == 0) return true;
  if (queued > arena::kRingDataBytes || (queued | tail_) % sizeof(MessageHeader) != 0) return false;

  // Many messages are copied at once, since each cache line has to come from another core.
  const std::uint32_t available = std::min(queued, arena::Ring::bytes_to_end(tail_));
  const std::uint32_t first_size = load_unaligned<MessageHeader>(ring_.at(tail_)).size();
  const std::uint32_t copied = std::min({available, std::max(first_size, kBatchBytes), arena::kMaxMessageSize});
  std::memcpy(batch.bytes.data(), ring_.at(tail_), copied);

  for (std::uint32_t done = 0; done < copied;) {
    const auto header = load_unaligned<MessageHeader>(&batch.bytes[done]);
    if (header.size() == 0 || header.size() > available - done) return false;
    if (header.size() > copied - done) return done != 0;
    if (!parse_message(Bytes(batch.bytes).subspan(done, header.size()), header, batch)) return false;
    done += header.size();
    tail_ += header.size();
  }
  return true;
}

bool RingReader::parse_message(Bytes message, const MessageHeader& header, Batch& batch) const {
  if (header.kind == MessageKind::skip) return true;
  if (header.kind == MessageKind::hit) {
    batch.messages.push_back({header.kind, header.level, header.detail, {header.check}, nullptr});
    return message.size() == sizeof header;
  }
  if (header.kind < MessageKind::insert || header.kind > MessageKind::erase) return false;
  const std::optional<arena::Entry> entry = arena::Entry::within(message.subspan(sizeof header));
  if (!entry || !entry->fields().within_limits()) return false;
  const std::uint64_t digest = entry->digest();
  if (!entry->matches(digest) || header.check != arena::message_checksum(digest, header.kind, header.detail, tail_))
    return false;
  const arena::RenewalTerms terms = header.level == arena::kRenewable ? renewal_terms() : arena::RenewalTerms{};
  batch.messages.push_back({header.kind, 0, header.detail, {}, entry->bytes().data(), terms});
  return true;
}

void RingReader::set_attention(arena::Attention attention) const noexcept {
  auto& word = ring_.control().attention;
  if (word.load(std::memory_order_relaxed) != attention) word.store(attention);
}

RingReader::Tallies RingReader::collect() noexcept {
  // No thread can count this much between two collections, so such a gain means that the ring is corrupt.
  constexpr std::uint64_t kImplausible = std::uint64_t{1} << 40;
  Tallies gains{};
  for (std::size_t i = 0; i < gains.size(); ++i) {
    const std::uint64_t total = ring_.control().tallies[i].load(std::memory_order_relaxed);
    if (total == collected_[i]) continue;
    gains[i] = total - collected_[i] < kImplausible ? total - collected_[i] : 0;
    ring_.control().collected[i].store(collected_[i] = total, std::memory_order_relaxed);
  }
  return gains;
}

std::uint32_t RingReader::collect_repeats() noexcept {
  const std::uint32_t total = ring_.control().renewals.repeats.load(std::memory_order_relaxed);
  return total - std::exchange(repeats_collected_, total);
}

}  // namespace larder::server
