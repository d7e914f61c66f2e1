// Most hits are a plain answer that is fresh, fits, and needs no EDNS option. For those, write_plain_reply() writes the
// same bytes as write_reply() would, in far fewer instructions.
#pragma once

#include <cassert>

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

  // Returns whether the data suits the type and the count.
  [[nodiscard]] bool is_well_formed() const noexcept {
    if (type_ != Type::txt) return address_bytes(type_) != 0 && data_.size() == count_ * address_bytes(type_);
    std::size_t end = 0;
    for (std::uint32_t i = 0; i < count_; ++i) end += end < data_.size() ? data_[end] + 1U : 1U;
    return end == data_.size();
  }

  // Returns the end of the records. Requires is_well_formed(), and room for size() or for four address records,
  // whichever is more.
  std::uint8_t* write(std::uint8_t* to, std::uint32_t rotation) const noexcept {
    if (type_ == Type::a) return write_addresses<4>(to, rotation);
    return type_ == Type::aaaa ? write_addresses<16>(to, rotation) : write_texts(to);
  }

 private:
  std::uint8_t* write_start(std::uint8_t* to, std::size_t data_bytes) const noexcept {
    store_unaligned(to, owner_and_type_);
    store_unaligned(to + 4, __builtin_bswap64(class_and_ttl_ | data_bytes));
    return to + kStartBytes;
  }

  template <std::size_t kAddressBytes>
  std::uint8_t* write_addresses(std::uint8_t* const first, std::uint32_t rotation) const noexcept {
    std::uint8_t* to = first;
    std::size_t next = scale_to(rotation, count_) * kAddressBytes;
    const auto write_one = [&] {
      std::memcpy(write_start(to, kAddressBytes), &data_[next], kAddressBytes);
      to += kStartBytes + kAddressBytes;
      next += kAddressBytes;
      next = std::min(next, next - data_.size());  // This wraps round to the first address without a branch.
    };
    // Writing a few records too many costs less than a loop whose end the CPU mispredicts.
    constexpr std::uint32_t kAlwaysWritten = 4;
#pragma GCC unroll 4
    for (std::uint32_t i = 0; i < kAlwaysWritten; ++i) write_one();
    for (std::uint32_t i = kAlwaysWritten; i < count_; ++i) write_one();
    return first + size();
  }

  std::uint8_t* write_texts(std::uint8_t* to) const noexcept {
    Bytes rest = data_;
    for (std::uint32_t i = 0; i < count_; ++i) {
      const std::size_t size = rest[0] + 1U;
      to = copy_bytes(write_start(to, size), rest.first(size));
      rest = rest.subspan(size);
    }
    return to;
  }

  Type type_;
  Bytes data_;
  std::uint32_t count_;
  std::uint32_t owner_and_type_;
  std::uint64_t class_and_ttl_;
};

// Returns how long this client's reply may be.
[[nodiscard]] inline std::size_t reply_room(const Query& query, Transport transport, std::uint16_t max_udp_bytes,
                                            MutableBytes out) noexcept {
  const std::size_t udp_bytes = std::max(std::min(query.udp_bytes, max_udp_bytes), kClassicUdpBytes);
  return std::min(out.size(), transport == Transport::udp ? udp_bytes : kMaxMessageBytes);
}

inline constexpr std::uint16_t kEchoedFlags = flag::kOpcode | flag::kRecursionDesired | flag::kCheckingDisabled;

[[nodiscard]] inline std::uint16_t reply_flags(const Query& query, const Answer& answer) noexcept {
  auto rcode = static_cast<unsigned>(answer.rcode);
  if (rcode > flag::kRcode && !query.has_edns) rcode = static_cast<unsigned>(Rcode::servfail);
  const unsigned echoed = query.flags & kEchoedFlags;
  const unsigned authentic = answer.authentic && query.understands_ad() ? flag::kAuthenticData : 0;
  return static_cast<std::uint16_t>(flag::kResponse | flag::kRecursionAvailable | echoed | authentic |
                                    (rcode & flag::kRcode));
}

// Returns the reply's size. If the reply does not fit or the answer is malformed, it returns 0 and writes nothing.
// Requires a plain answer that is fresh, and kClassicUdpBytes of room.
[[nodiscard]] inline std::size_t write_plain_reply(const Query& query, const Answer& answer, Time now,
                                                   const ReplyOptions& options, MutableBytes out) noexcept {
  assert(answer.plain_count != 0 && answer.fresh_at(now) && out.size() >= kClassicUdpBytes);
  const Seconds ttl = std::min(answer.expires_at - now, answer.ttl);
  const PlainRecords records(query.type, answer.records, answer.plain_count, ttl);
  const Bytes question(query.question.data(), query.name_bytes + 4U);
  const std::size_t size = kHeaderBytes + question.size() + records.size() + (query.has_edns ? kOptBytes : 0);
  if (size > reply_room(query, options.transport, options.max_udp_bytes, out) || !records.is_well_formed()) return 0;

  const std::uint32_t flags = flag::kResponse | flag::kRecursionAvailable | (query.flags & kEchoedFlags);
  std::uint8_t* to = write32(out.data(), std::uint32_t{query.id} << 16 | flags);
  to = write32(write32(to, 1U << 16 | answer.plain_count), query.has_edns ? 1 : 0);
  to = records.write(copy_in_chunks(to, question), options.rotation);
  if (query.has_edns) write_opt(to, options.max_udp_bytes, Rcode::noerror, query.dnssec_ok, 0);
  return size;
}

}  // namespace larder::dns
