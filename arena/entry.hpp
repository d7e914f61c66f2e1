// An entry is one key with its value and its discard time. In a segment or a ring, it is a 64-bit header, then the key,
// then the value. The header has these fields:
//
//   bit   0     5      6          12           20           50         64
//         heat  long   key size   value size   discard at   checksum
//
// A long entry has two more bytes before its key, with 4 more bits of key size and 12 of value size. Once an entry is
// published, only its heat changes.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <string>

#include "arena/clock.hpp"
#include "arena/support/base/bytes.hpp"

namespace larder::arena {

inline constexpr std::size_t kMaxKeyBytes = 512;
// This is more than the largest DNS message, and less than the smallest segment.
inline constexpr std::size_t kMaxValueBytes = 96 * kKiB;
inline constexpr std::size_t kShortHeaderBytes = 8;
inline constexpr std::size_t kLongHeaderBytes = 10;
inline constexpr std::size_t kMaxEntryBytes = kLongHeaderBytes + kMaxKeyBytes + kMaxValueBytes;

// Heat is a logarithmic hit count: a heat of h stands for about 2^h - 1 recent hits.
using Heat = std::uint8_t;
inline constexpr Heat kMaxHeat = 31;

[[nodiscard]] constexpr std::uint64_t approximate_hits(Heat heat) noexcept { return (std::uint64_t{1} << heat) - 1; }

// A reader draws a level for each hit, which is at least h once in 2^h draws. It reports the hit if the level reaches
// the entry's heat, and the server then raises the heat by one. This is a Morris counter.
[[nodiscard]] constexpr Heat level_from(std::uint32_t random_bits) noexcept {
  return static_cast<Heat>(std::countl_zero(random_bits));
}
// Hits on sampled keys (see Geometry::sample_bound) are reported from this much lower a level, so that the server sees
// all of them but for the hottest keys.
inline constexpr Heat kSampleLevels = 6;
[[nodiscard]] constexpr bool is_reported(Heat level, Heat heat, bool is_sampled) noexcept {
  return level + (is_sampled ? kSampleLevels : 0) >= heat;
}

// Holds an entry's fields before they are encoded. The key and the value point into the caller's buffers.
struct EntryFields {
  Bytes key;
  Bytes value;
  Time discard_at = 0;  // The entry is gone from this second on.
  Heat heat = 0;

  [[nodiscard]] bool within_limits() const noexcept {
    return !key.empty() && key.size() <= kMaxKeyBytes && value.size() <= kMaxValueBytes;
  }
};

// Decodes the header of an entry.
class EntryHeader {
 public:
  // These masks apply to the entry's first byte.
  static constexpr std::uint8_t kHeatMask = 0x1f;
  static constexpr std::uint8_t kLongBit = 0x20;

  // Requires kLongHeaderBytes readable bytes at `entry`, even if the entry is shorter.
  explicit EntryHeader(const std::uint8_t* entry) noexcept
      : EntryHeader(load_unaligned<std::uint64_t>(entry), load_unaligned<std::uint16_t>(entry + kShortHeaderBytes)) {}

  // This avoids a branch, since the CPU cannot predict which entries are long.
  EntryHeader(std::uint64_t word, std::uint16_t next_bytes) noexcept : word_(word) {
    const std::size_t is_long = (word_ & kLongBit) / kLongBit;
    const std::size_t extension = next_bytes * is_long;
    header_bytes_ = kShortHeaderBytes + (kLongHeaderBytes - kShortHeaderBytes) * is_long;
    key_bytes_ = (word_ >> 6 & 0x3f) | (extension & 0xf) << 6;
    value_bytes_ = (word_ >> 12 & 0xff) | (extension >> 4) << 8;
  }

  [[nodiscard]] Heat heat() const noexcept { return word_ & kHeatMask; }
  [[nodiscard]] std::size_t header_bytes() const noexcept { return header_bytes_; }
  [[nodiscard]] std::size_t key_bytes() const noexcept { return key_bytes_; }
  [[nodiscard]] std::size_t value_bytes() const noexcept { return value_bytes_; }
  [[nodiscard]] std::size_t entry_bytes() const noexcept { return header_bytes_ + key_bytes_ + value_bytes_; }
  [[nodiscard]] Time discard_at() const noexcept { return word_ >> 20 & kLastTime; }
  [[nodiscard]] bool matches(std::uint64_t digest) const noexcept { return word_ >> 50 == digest >> 50; }

 private:
  std::uint64_t word_;
  std::size_t header_bytes_;
  std::size_t key_bytes_;
  std::size_t value_bytes_;
};

// An Entry is a view of an encoded entry. Its creator must check that the entry fits in the memory that it lies in.
class Entry {
 public:
  explicit Entry(const std::uint8_t* data) noexcept : data_(data), header_(data) {}

  // Returns the entry at the start of `room`, if it fits there. Requires kLongHeaderBytes readable bytes, even if
  // `room` is smaller.
  [[nodiscard]] static std::optional<Entry> within(Bytes room) noexcept {
    const Entry entry(room.data());
    if (entry.size() > std::min(room.size(), kMaxEntryBytes) || entry.header_.key_bytes() == 0) return std::nullopt;
    return entry;
  }

  [[nodiscard]] std::size_t size() const noexcept { return header_.entry_bytes(); }
  [[nodiscard]] Bytes bytes() const noexcept { return {data_, size()}; }
  [[nodiscard]] Bytes key() const noexcept { return {data_ + header_.header_bytes(), header_.key_bytes()}; }
  [[nodiscard]] Bytes value() const noexcept { return {key().data() + key().size(), header_.value_bytes()}; }
  [[nodiscard]] Time discard_at() const noexcept { return header_.discard_at(); }
  [[nodiscard]] Heat heat() const noexcept { return header_.heat(); }
  [[nodiscard]] EntryFields fields() const noexcept { return {key(), value(), discard_at(), heat()}; }

  // Returns a hash of everything but the heat. The header keeps the top 14 bits of it as the entry's checksum.
  [[nodiscard]] std::uint64_t digest() const noexcept;
  [[nodiscard]] bool matches(std::uint64_t digest) const noexcept { return header_.matches(digest); }
  [[nodiscard]] bool intact() const noexcept { return matches(digest()); }

 private:
  const std::uint8_t* data_;
  EntryHeader header_;
};

[[nodiscard]] inline std::size_t entry_size(const EntryFields& fields) noexcept {
  const bool is_long = fields.key.size() > 0x3f || fields.value.size() > 0xff;
  return (is_long ? kLongHeaderBytes : kShortHeaderBytes) + fields.key.size() + fields.value.size();
}

// Writes entry_size(fields) bytes to `out`, and returns the entry's digest. Requires fields.within_limits().
std::uint64_t write_entry(const EntryFields& fields, std::uint8_t* out) noexcept;

// A range holds the keys from `begin` up to but not including `end`, in byte order.
struct KeyRange {
  std::string begin;
  std::string end;

  [[nodiscard]] static KeyRange all() { return {"", std::string(kMaxKeyBytes + 1, '\xff')}; }
  [[nodiscard]] bool contains(Bytes key) const noexcept { return begin <= as_text(key) && as_text(key) < end; }
};

}  // namespace larder::arena
