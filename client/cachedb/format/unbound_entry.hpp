// The entries that larder-cachedb keeps for Unbound. They are not validated, so no lookup by name may find them.
//
//   key     0x00, 0x01, the 32 bytes of Unbound's hash, then the Redis database's number unless it is 0
//   value   header bits (1 byte), the question's name in wire form, its type (2 bytes, big-endian), then an entry
//
// Snapshots hold these bytes: another layout needs another second byte in the key.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "arena/entry.hpp"
#include "client/lib/dns/encoder.hpp"

namespace larder::dns {

class UnboundKey {
 public:
  static constexpr std::size_t kHashBytes = 32;

  // Empty unless `hex` is what Unbound sends: a hash in upper-case hexadecimal.
  [[nodiscard]] static std::optional<UnboundKey> parse(std::string_view hex, std::uint8_t database) noexcept;

  [[nodiscard]] Bytes bytes() const noexcept { return {bytes_.data(), bytes_.size() - (bytes_.back() == 0 ? 1 : 0)}; }
  // Some of the hash's bits.
  [[nodiscard]] std::uint64_t fingerprint() const noexcept { return load_unaligned<std::uint64_t>(&bytes_[2]); }

 private:
  std::array<std::uint8_t, 2 + kHashBytes + 1> bytes_{};
};

// Holds all such keys and no others. No name's range does, so a purge by name has to fence this one too.
[[nodiscard]] arena::KeyRange unbound_range();

// Views into a stored item.
struct UnboundEntry {
  Bytes name;  // In wire form, as Unbound spelled it.
  Type type{};
  std::uint16_t flags = 0;  // AA, RD, RA and CD, in their places in a header. AD is the entry's.
  Answer answer;

  // Empty if the item is of another kind, or malformed.
  [[nodiscard]] static std::optional<UnboundEntry> parse(const arena::EntryFields& item) noexcept;

  // The name alone, which is much quicker. Empty if the item is of another kind, or the name is malformed.
  [[nodiscard]] static Bytes name_in(const arena::EntryFields& item) noexcept;

  // Replaces `value` with the stored form of `response`, which `encoded` was made from.
  static void encode(Bytes response, const Encoded& encoded, std::vector<std::uint8_t>& value);

  // Writes the response, signatures and all, with its TTLs counted down to `now`. `out` has room for kMaxMessageBytes.
  // Returns its size; 0 if the entry is malformed.
  [[nodiscard]] std::size_t write_response(Time now, MutableBytes out) const noexcept;
};

}  // namespace larder::dns
