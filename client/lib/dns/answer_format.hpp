// The bytes of an answer, shared by its writer and its readers. Changing them means a new format version.
//
//   plain answer     shape  TTL  [stale seconds]  record data...
//   other answers   shape  TTL  [stale seconds]  [rcode]  [length, errors]  set...
//   set             set byte  [type]  [owner]  [TTL]  [count]  record...
//   record          an address; a compressible type's bytes with packed names; or a length and the bytes
//   packed name     labels, then a zero or a reference to an earlier label
//
// Labels are numbered as a reply is written: first the question's, then each one spelled out in a set that every client
// gets. A reference becomes a compression pointer, so writing a reply never compares names.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "arena/clock.hpp"
#include "client/lib/dns/rdata.hpp"

namespace larder::dns::format {

// These are the bits of the shape byte. Its low four bits are the count without kHasSets, and the last four flags with
// it.
inline constexpr std::uint8_t kHasSets = 0x80;
inline constexpr unsigned kDnssecLevelShift = 5;
inline constexpr std::uint8_t kHasStaleSeconds = 0x10;
inline constexpr std::uint8_t kPlainCountMask = 0x0f;
inline constexpr std::uint8_t kAuthentic = 0x08;
inline constexpr std::uint8_t kHasRcode = 0x04;
inline constexpr std::uint8_t kHasErrors = 0x02;
inline constexpr std::uint8_t kAuthorityOptional = 0x01;

// These are the bits of the set byte. For the first set, "same" refers to the question's name and the answer's TTL.
inline constexpr unsigned kSectionShift = 6;
inline constexpr std::uint8_t kSameOwner = 0x20;
inline constexpr std::uint8_t kSameTtl = 0x10;
inline constexpr std::uint8_t kOneRecord = 0x08;
inline constexpr std::array kCommonTypes = {Type::a, Type::ns, Type::cname, Type::soa, Type::aaaa, Type::rrsig};
inline constexpr std::uint8_t kAskedType = 6;
inline constexpr std::uint8_t kOtherType = 7;

// In a packed name, a byte from kFirstReference up is a reference to a label. After kWideReference, the label's number
// follows in two more bytes.
inline constexpr std::uint8_t kFirstReference = 0x40;
inline constexpr std::uint8_t kWideReference = 0xff;
// No more labels than this can lie in the part of a message that a compression pointer can reach.
inline constexpr std::size_t kMaxReferences = kPointerReach / 2;

// Writes seven bits in each byte, the lowest first. A byte's top bit says that more follow.
inline std::uint8_t* write_number(std::uint8_t* to, std::size_t number) noexcept {
  for (; number >= 0x80; number >>= 7) *to++ = static_cast<std::uint8_t>(number | 0x80);
  *to++ = static_cast<std::uint8_t>(number);
  return to;
}

// Most TTLs are whole minutes, and this writes those up to an hour in one byte.
inline std::uint8_t* write_seconds(std::uint8_t* to, Seconds seconds) noexcept {
  return write_number(to, seconds % 60 == 0 ? seconds / 60 * 2 + 1 : std::size_t{seconds} * 2);
}

// Does the reverse, given the number. An answer with more than kLongestSeconds is malformed.
inline constexpr Seconds kLongestSeconds = 1U << 23;
[[nodiscard]] constexpr std::uint64_t seconds_of(std::uint32_t number) noexcept {
  return number / 2 * std::uint64_t{number % 2 != 0 ? 60U : 1U};
}

// Reads within bounds. After an overrun it gives zeroes and empty spans, and ok() is false.
class Cursor {
 public:
  explicit Cursor(Bytes bytes) noexcept : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  [[nodiscard]] bool ok() const noexcept { return ok_; }
  [[nodiscard]] Bytes rest() const noexcept { return {at_, end_}; }
  void fail() noexcept {
    ok_ = false;
    at_ = end_;
  }

  std::uint8_t byte() noexcept {
    if (at_ != end_) [[likely]]
      return *at_++;
    fail();
    return 0;
  }
  Bytes bytes(std::size_t size) noexcept {
    if (size > rest().size()) fail();
    if (!ok_) return {};
    at_ += size;
    return {at_ - size, size};
  }
  std::uint32_t number() noexcept {
    if (at_ != end_ && *at_ < 0x80) [[likely]]
      return *at_++;
    std::uint32_t number = 0;
#pragma GCC unroll 2
    for (unsigned shift = 0; shift < 28; shift += 7) {
      const std::uint8_t next = byte();
      number |= (next & 0x7fU) << shift;
      if (next < 0x80) return number;
    }
    fail();
    return 0;
  }
  Seconds seconds() noexcept {
    const std::uint64_t seconds = seconds_of(number());
    if (seconds <= kLongestSeconds) [[likely]]
      return static_cast<Seconds>(seconds);
    fail();
    return 0;
  }

 private:
  const std::uint8_t* at_;
  const std::uint8_t* end_;
  bool ok_ = true;
};

struct PackedName {
  Bytes labels;  // Each label follows its length byte.
  // The name goes on at this label. Without one, it ends at the root.
  std::optional<std::uint16_t> reference;
  Bytes bytes;  // This is the whole name, as stored.
};

inline PackedName read_name(Cursor& cursor) noexcept {
  const Bytes start = cursor.rest();
  std::size_t label_bytes = 0;
  std::uint8_t next = cursor.byte();
  for (; next != 0 && next < kFirstReference; next = cursor.byte()) label_bytes += 1 + cursor.bytes(next).size();
  if (label_bytes >= kMaxNameBytes) cursor.fail();
  std::optional<std::uint16_t> reference;
  if (next == kWideReference) {
    const Bytes number = cursor.bytes(2);
    if (cursor.ok()) reference = read16(number.data());
  } else if (next != 0) {
    reference = next - kFirstReference;
  }
  if (!cursor.ok()) return {};
  return {start.first(label_bytes), reference, start.first(start.size() - cursor.rest().size())};
}

// The fields that precede a set's records.
struct SetHeader {
  Section section = Section::answer;
  Type type{};
  std::optional<PackedName> owner;  // This is empty if the owner is that of the set before.
  Seconds ttl = 0;
  std::uint32_t count = 0;
};

inline SetHeader read_set_header(Cursor& cursor, Type asked, Seconds previous_ttl) noexcept {
  const std::uint8_t first = cursor.byte();
  const unsigned code = first & kOtherType;
  SetHeader set{static_cast<Section>(first >> kSectionShift)};
  set.type = code < kAskedType ? kCommonTypes[code] : code == kAskedType ? asked : static_cast<Type>(cursor.number());
  if ((first & kSameOwner) == 0) set.owner = read_name(cursor);
  set.ttl = (first & kSameTtl) != 0 ? previous_ttl : cursor.seconds();
  set.count = (first & kOneRecord) != 0 ? 1 : cursor.number();
  if (set.section > Section::additional || set.count == 0 || set.count > cursor.rest().size()) cursor.fail();
  return set;
}

// Reads one record's data, calling `on_bytes(Bytes)` and `on_name(PackedName)` for its parts in wire order.
template <typename OnBytes, typename OnName>
void read_record(Cursor& cursor, Type type, const OnBytes& on_bytes, const OnName& on_name) {
  const DataLayout layout = layout_of(type);
  if (!layout.compressible) {
    on_bytes(cursor.bytes(address_bytes(type) != 0 ? address_bytes(type) : cursor.number()));
    return;
  }
  if (layout.lead != 0) on_bytes(cursor.bytes(layout.lead));
  for (unsigned i = 0; i < layout.names; ++i) on_name(read_name(cursor));
  if (layout.tail != 0) on_bytes(cursor.bytes(layout.tail));
}

}  // namespace larder::dns::format
