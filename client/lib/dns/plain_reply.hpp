// The reply to most hits: a plain answer that is fresh, fits, and needs no EDNS option. It has the same bytes as
// write_reply() would write, in far fewer instructions.
#pragma once

#include "arena/support/base/random.hpp"
#include "client/lib/dns/answer_format.hpp"
#include "client/lib/dns/reply.hpp"

namespace larder::dns {

// Writes a plain answer's records, whose owner is the question's name.
class PlainRecords {
 public:
  static constexpr std::size_t kStartBytes = 2 + kRecordFixedBytes;

  PlainRecords(Type type, Bytes data, std::uint32_t count, Seconds ttl) noexcept
      : type_(type),
        data_(data),
        count_(count),
        owner_and_type_(__builtin_bswap32((kPointerBits | kHeaderBytes) << 16 | static_cast<unsigned>(type))),
        class_and_ttl_(std::uint64_t{kClassIn} << 48 | std::uint64_t{ttl} << 16) {}

  [[nodiscard]] std::size_t size() const noexcept { return count_ * kStartBytes + data_.size(); }

  // There is room for size(), and for four address records in any case. Null if the data does not suit the type and
  // count.
  std::uint8_t* write(std::uint8_t* to, std::uint32_t rotation) const noexcept {
    if (type_ == Type::a) return write_addresses<4>(to, rotation);
    if (type_ == Type::aaaa) return write_addresses<16>(to, rotation);
    return type_ == Type::txt ? write_texts(to) : nullptr;
  }

 private:
  std::uint8_t* write_start(std::uint8_t* to, std::size_t data_bytes) const noexcept {
    store_unaligned(to, owner_and_type_);
    store_unaligned(to + 4, __builtin_bswap64(class_and_ttl_ | data_bytes));
    return to + kStartBytes;
  }

  template <std::size_t kAddressBytes>
  std::uint8_t* write_addresses(std::uint8_t* const first, std::uint32_t rotation) const noexcept {
    if (data_.size() != count_ * kAddressBytes) return nullptr;
    std::uint8_t* to = first;
    std::size_t next = scale_to(rotation, count_) * kAddressBytes;
    const auto write_one = [&] {
      std::memcpy(write_start(to, kAddressBytes), &data_[next], kAddressBytes);
      to += kStartBytes + kAddressBytes;
      next += kAddressBytes;
      next = std::min(next, next - data_.size());  // Wraps round, with no branch.
    };
    // Records too many cost less than a loop whose end the CPU guesses wrong.
    constexpr std::uint32_t kAlwaysWritten = 4;
#pragma GCC unroll 4
    for (std::uint32_t i = 0; i < kAlwaysWritten; ++i) write_one();
    for (std::uint32_t i = kAlwaysWritten; i < count_; ++i) write_one();
    return first + size();
  }

  std::uint8_t* write_texts(std::uint8_t* to) const noexcept {
    Bytes rest = data_;
    for (std::uint32_t i = 0; i < count_; ++i) {
      if (rest.empty() || rest[0] >= rest.size()) return nullptr;
      const std::size_t size = rest[0] + 1U;
      to = copy_bytes(write_start(to, size), rest.first(size));
      rest = rest.subspan(size);
    }
    return rest.empty() ? to : nullptr;
  }

  Type type_;
  Bytes data_;
  std::uint32_t count_;
  std::uint32_t owner_and_type_;
  std::uint64_t class_and_ttl_;
};

// How long this client's reply may be.
[[nodiscard]] inline std::size_t reply_room(const Query& query, Transport transport, std::uint16_t max_udp_bytes,
                                            MutableBytes out) noexcept {
  const std::size_t udp_bytes = std::max(std::min(query.udp_bytes, max_udp_bytes), kClassicUdpBytes);
  return std::min(out.size(), transport == Transport::udp ? udp_bytes : kMaxMessageBytes);
}

inline constexpr std::uint16_t kEchoedFlags = flag::kOpcode | flag::kRecursionDesired | flag::kCheckingDisabled;

// In two steps, so that all that depends on the query alone can be written while the answer is on its way from memory.
class PlainReply {
 public:
  // `out` has at least kClassicUdpBytes.
  void start(const Query& query, Transport transport, std::uint16_t max_udp_bytes, MutableBytes out) noexcept {
    const std::uint32_t flags = flag::kResponse | flag::kRecursionAvailable | (query.flags & kEchoedFlags);
    std::uint8_t* to = write32(out.data(), std::uint32_t{query.id} << 16 | flags);
    to = write32(write32(to, 1U << 16), query.has_edns ? 1 : 0);
    start_ = out.data();
    records_ = copy_in_chunks(to, {query.question.data(), query.name_bytes + 4U});
    opt_bytes_ = query.has_edns ? kOptBytes : 0;
    room_ = start_ + reply_room(query, transport, max_udp_bytes, out) - opt_bytes_ - records_;
    max_udp_bytes_ = max_udp_bytes;
  }

  // The answer is plain and fresh. Returns the reply's size; 0 if it does not fit or the answer is malformed.
  [[nodiscard]] std::size_t finish(const Query& query, const Answer& answer, Time now,
                                   std::uint32_t rotation) const noexcept {
    const Seconds ttl = std::min(answer.expires_at - now, answer.ttl);
    const PlainRecords records(query.type, answer.records, answer.plain_count, ttl);
    std::uint8_t* const end = records.size() <= room_ ? records.write(records_, rotation) : nullptr;
    if (end == nullptr) return 0;
    write16(start_ + kAnswerCountAt, answer.plain_count);
    if (opt_bytes_ != 0) write_opt(end, max_udp_bytes_, Rcode::noerror, query.dnssec_ok, 0);
    return end + opt_bytes_ - start_;
  }

 private:
  static constexpr std::size_t kAnswerCountAt = 6;

  std::uint8_t* start_;
  std::uint8_t* records_;
  std::size_t room_;  // For the records.
  std::size_t opt_bytes_;
  std::uint16_t max_udp_bytes_;
};

}  // namespace larder::dns
