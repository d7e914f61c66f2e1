#include "client/cachedb/format/unbound_entry.hpp"

#include <algorithm>

#include "client/lib/dns/reply.hpp"

namespace larder::dns {
namespace {

// The value's first byte holds these header flags, from bit 0 upward. Its other bits are zero.
constexpr std::array kUnboundFlags = {flag::kAuthoritative, flag::kRecursionDesired, flag::kRecursionAvailable,
                                      flag::kCheckingDisabled};

bool is_unbound_key(Bytes key) noexcept {
  constexpr std::size_t kShortest = 2 + UnboundKey::kHashBytes;
  return (key.size() == kShortest || key.size() == kShortest + 1) && key[0] == 0 && key[1] == kUnboundKind;
}

// Returns the size of the uncompressed name at the start of `bytes`, or 0 if there is no valid one.
std::size_t checked_name_bytes(Bytes bytes) noexcept {
  const std::size_t limit = std::min(bytes.size(), kMaxNameBytes);
  for (std::size_t at = 0; at < limit && bytes[at] <= kMaxLabelBytes; at += 1U + bytes[at]) {
    if (bytes[at] == 0) return at + 1;
  }
  return 0;
}

constexpr std::uint8_t kNotUpperHex = 0xff;
// A table is faster than comparisons here, because the random digits of a hash defeat branch prediction.
constexpr auto kUpperHexValues = [] {
  std::array<std::uint8_t, 256> values{};
  values.fill(kNotUpperHex);
  for (std::uint8_t value = 0; value < 16; ++value) values["0123456789ABCDEF"[value]] = value;
  return values;
}();

}  // namespace

std::optional<UnboundKey> UnboundKey::parse(std::string_view hex, std::uint8_t database) noexcept {
  if (hex.size() != 2 * kHashBytes) return std::nullopt;
  UnboundKey key;
  key.bytes_[1] = kUnboundKind;
  const Bytes digits = text_bytes(hex);
  for (std::size_t i = 0; i < kHashBytes; ++i) {
    const std::uint8_t high = kUpperHexValues[digits[2 * i]];
    const std::uint8_t low = kUpperHexValues[digits[2 * i + 1]];
    if ((high | low) == kNotUpperHex) return std::nullopt;
    key.bytes_[2 + i] = static_cast<std::uint8_t>(high << 4 | low);
  }
  key.bytes_.back() = database;
  return key;
}

Bytes UnboundEntry::name_in(const arena::EntryFields& entry) noexcept {
  if (!is_unbound_key(entry.key) || entry.value.empty() || entry.value[0] >> kUnboundFlags.size() != 0) return {};
  return entry.value.subspan(1, checked_name_bytes(entry.value.subspan(1)));
}

std::optional<UnboundEntry> UnboundEntry::parse(const arena::EntryFields& entry) noexcept {
  const std::size_t name_bytes = name_in(entry).size();
  if (name_bytes == 0 || entry.value.size() < 1 + name_bytes + 2) return std::nullopt;
  const Bytes question = entry.value.subspan(1);
  const auto answer = Answer::parse(question.subspan(name_bytes + 2), entry.discard_at);
  if (!answer) return std::nullopt;

  UnboundEntry parsed{question.first(name_bytes), Type{read16(&question[name_bytes])}, 0, *answer};
  for (std::size_t bit = 0; bit < kUnboundFlags.size(); ++bit) {
    if ((entry.value[0] >> bit & 1) != 0) parsed.flags |= kUnboundFlags[bit];
  }
  return parsed;
}

void UnboundEntry::encode(Bytes response, const Encoded& encoded, std::vector<std::uint8_t>& value) {
  const Bytes name = encoded.query.name();
  value.resize(1 + name.size() + 2 + encoded.value.size());
  value[0] = 0;
  for (std::size_t bit = 0; bit < kUnboundFlags.size(); ++bit) {
    if ((read16(&response[2]) & kUnboundFlags[bit]) != 0) value[0] |= static_cast<std::uint8_t>(1U << bit);
  }
  copy_bytes(write16(copy_bytes(&value[1], name), static_cast<std::size_t>(encoded.query.type)), encoded.value);
}

std::size_t UnboundEntry::write_response(Time now, MutableBytes out) const noexcept {
  Query query = Query::about(name, type);
  query.has_edns = true;
  query.dnssec_ok = true;
  // A time that came by way of the wall clock may be a second ahead of ours.
  const std::size_t size = write_reply(query, answer, std::max(now, answer.stored_at()), {Transport::tcp}, out);
  if (size == 0) return 0;

  std::size_t header = read16(&out[2]);
  if ((header & flag::kTruncated) != 0) return 0;
  for (const std::size_t kept : kUnboundFlags) header &= ~kept;
  write16(&out[2], header | flags);
  return size;
}

}  // namespace larder::dns
