#include "arena/entry.hpp"

#include <cassert>

#include "arena/support/base/hash.hpp"

namespace larder::arena {
namespace {

std::uint64_t digest_of(Bytes key_and_value, std::size_t key_bytes, Time discard_at) noexcept {
  // The time and the key size are mixed in afterwards, and not used as a seed, since XXH3 is slow to apply a seed to
  // inputs over 240 bytes.
  return hash_bytes(key_and_value) + (std::uint64_t{discard_at} << 10 | key_bytes) * 0x9e3779b97f4a7c15U;
}

}  // namespace

std::uint64_t Entry::digest() const noexcept {
  return digest_of(bytes().subspan(header_.header_bytes()), header_.key_bytes(), discard_at());
}

std::uint64_t write_entry(const EntryFields& fields, std::uint8_t* out) noexcept {
  assert(fields.within_limits());
  const std::uint64_t key_bytes = fields.key.size();
  const std::uint64_t value_bytes = fields.value.size();
  const std::size_t header_bytes = entry_size(fields) - key_bytes - value_bytes;
  const Time discard_at = std::min(fields.discard_at, kLastTime);

  copy_bytes(copy_bytes(out + header_bytes, fields.key), fields.value);
  const std::uint64_t digest = digest_of({out + header_bytes, key_bytes + value_bytes}, key_bytes, discard_at);

  std::uint64_t word = std::min(fields.heat, kMaxHeat) | (key_bytes & 0x3f) << 6 | (value_bytes & 0xff) << 12 |
                       std::uint64_t{discard_at} << 20 | digest >> 50 << 50;
  if (header_bytes == kLongHeaderBytes) {
    word |= EntryHeader::kLongBit;
    store_unaligned(out + kShortHeaderBytes, static_cast<std::uint16_t>(key_bytes >> 6 | value_bytes >> 8 << 4));
  }
  store_unaligned(out, word);
  return digest;
}

}  // namespace larder::arena
