// Defines the entries that larder-cachedb keeps for Unbound. Their answers have not been validated with DNSSEC, so
// their keys lie where no lookup by name can find them.
//
//   key     0x00, 0x01, the 32 bytes of Unbound's hash, then the Redis database's number unless it is 0
//   value   header bits (1 byte), the question's name in wire form, its type (2 bytes, big-endian), then the answer
//
// Snapshots hold these bytes, so a new layout needs a new value for the key's second byte.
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

  // Returns nothing unless `hex` is what Unbound sends: a hash in upper-case hexadecimal.
  [[nodiscard]] static std::optional<UnboundKey> parse(std::string_view hex, std::uint8_t database) noexcept;

  [[nodiscard]] Bytes bytes() const noexcept { return {bytes_.data(), bytes_.size() - (bytes_.back() == 0 ? 1 : 0)}; }
  // Returns the first 64 bits of the hash.
  [[nodiscard]] std::uint64_t fingerprint() const noexcept { return load_unaligned<std::uint64_t>(&bytes_[2]); }

 private:
  std::array<std::uint8_t, 2 + kHashBytes + 1> bytes_{};
};

// A parsed entry, which points into the stored bytes.
struct UnboundEntry {
  Bytes name;  // The name is in wire form, with the letter case that Unbound gave it.
  Type type{};
  std::uint16_t flags = 0;  // These are AA, RD, RA and CD at their positions in a DNS header. The answer holds AD.
  Answer answer;

  // Returns nothing if the entry is of another kind or is malformed.
  [[nodiscard]] static std::optional<UnboundEntry> parse(const arena::EntryFields& entry) noexcept;

  // Returns only the name, which is much quicker than parse(). It is empty for another kind of entry or a malformed
  // name.
  [[nodiscard]] static Bytes name_in(const arena::EntryFields& entry) noexcept;

  // Replaces `value` with the stored form of `response`, which `encoded` was made from.
  static void encode(Bytes response, const Encoded& encoded, std::vector<std::uint8_t>& value);

  // Writes the response, including its signatures, with the TTLs counted down to `now`. Returns its size, or 0 if the
  // entry is malformed. Requires room for kMaxMessageBytes in `out`.
  [[nodiscard]] std::size_t write_response(Time now, MutableBytes out) const noexcept;
};

}  // namespace larder::dns
