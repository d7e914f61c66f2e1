#include "bench/workload/workload.hpp"

#include <algorithm>
#include <array>

#include "bench/workload/split_mix.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::bench {
namespace {

constexpr std::size_t kMaxRecords = 4;
constexpr std::size_t kSerialLetters = 8;  // The start of the second label spells the scrambled entry number.
constexpr std::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyz234567";
constexpr std::array<std::string_view, 4> kTopLabels = {"\3com", "\3com", "\3net", "\3org"};
constexpr std::array<Seconds, 8> kChurnTtls = {20, 30, 60, 60, 120, 300, 3600, 86400};

constexpr std::uint64_t kSerialMask = (std::uint64_t{1} << 40) - 1;
constexpr std::uint64_t kMultiplier = 0x9e3779b97f;
constexpr std::uint64_t kInverse = [] {
  std::uint64_t inverse = kMultiplier;
  for (int step = 0; step < 5; ++step) inverse *= 2 - kMultiplier * inverse;  // This is Newton's method.
  return inverse;
}();

// Permutes the 40-bit numbers. Calling it with the inverse multiplier undoes that.
constexpr std::uint64_t scramble(std::uint64_t bits, std::uint64_t multiplier) noexcept {
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 20) * multiplier & kSerialMask;
  return bits ^ bits >> 20;
}
static_assert(scramble(scramble(123456789, kMultiplier), kInverse) == 123456789);

// Describes an entry's name and records. Their bytes are drawn afterwards from `random`.
struct EntrySpec {
  SplitMix random;
  std::size_t host_letters;
  std::size_t domain_letters;
  dns::Type type = dns::Type::a;
  Seconds ttl = 3600;
  std::size_t records = 1;
  std::array<std::size_t, kMaxRecords> data_bytes{4};

  EntrySpec(Shape shape, EntryNumber entry) noexcept
      : random(entry), host_letters(3 + random.below(6)), domain_letters(kSerialLetters + random.below(9)) {
    const std::uint64_t percentile = random.below(100);
    const std::uint64_t bits = random.next();
    if (shape == Shape::small) return;
    if (shape == Shape::churn) ttl = kChurnTtls[bits >> 2 & 7];
    type = percentile < 56 ? dns::Type::a : percentile < 81 ? dns::Type::aaaa : dns::Type::txt;
    records = 1 + (bits & 3);
    for (std::size_t i = 0; i < records; ++i) {
      const std::size_t text_bytes = 64 + ((bits >> (8 + 14 * i) & 0x3fff) * 161 >> 14);
      data_bytes[i] = type == dns::Type::a ? 4 : type == dns::Type::aaaa ? 16 : text_bytes;
    }
  }

  [[nodiscard]] std::size_t name_bytes() const noexcept { return host_letters + domain_letters + 7; }
  [[nodiscard]] std::size_t payload() const noexcept {
    return name_bytes() + data_bytes[0] + data_bytes[1] + data_bytes[2] + data_bytes[3];
  }
};

std::uint8_t* write_letters(std::uint8_t* out, std::uint64_t bits, std::size_t count) noexcept {
  for (std::size_t i = 0; i < 8; ++i) out[i] = kAlphabet[bits >> 5 * i & 31];
  return out + count;
}

std::uint8_t* write_question(EntrySpec& spec, EntryNumber entry, std::uint16_t flags, std::size_t answers,
                             std::uint8_t* out) noexcept {
  for (const std::size_t word : std::array<std::size_t, 6>{entry, flags, 1, answers, 0, 1}) {
    out = dns::write16(out, word);
  }
  *out++ = static_cast<std::uint8_t>(spec.host_letters);
  out = write_letters(out, spec.random.next(), spec.host_letters);
  *out++ = static_cast<std::uint8_t>(spec.domain_letters);
  out = write_letters(out, scramble(entry, kMultiplier), kSerialLetters);
  out = write_letters(out, spec.random.next(), spec.domain_letters - kSerialLetters);
  out = copy_bytes(out, text_bytes(kTopLabels[spec.random.below(kTopLabels.size())]));
  *out++ = 0;
  return dns::write16(dns::write16(out, static_cast<std::size_t>(spec.type)), dns::kClassIn);
}

std::uint8_t* write_record(EntrySpec& spec, std::size_t record, std::uint8_t* out) noexcept {
  const std::size_t size = spec.data_bytes[record];
  out = dns::write16(out, dns::kPointerBits | dns::kHeaderBytes);
  out = dns::write16(dns::write16(out, static_cast<std::size_t>(spec.type)), dns::kClassIn);
  out = dns::write16(dns::write32(out, spec.ttl), size);
  const bool is_text = spec.type == dns::Type::txt;
  for (std::size_t done = 0; done < size; done += 8) {
    const std::uint64_t bits = spec.random.next();
    store_unaligned(out + done, is_text ? (bits & 0x3f3f3f3f3f3f3f3fU) + 0x3030303030303030U : bits);
  }
  if (is_text) out[0] = static_cast<std::uint8_t>(size - 1);
  out[3] = static_cast<std::uint8_t>((out[3] & ~3U) | record);  // No two records are equal.
  return out + size;
}

std::uint8_t* write_opt(std::uint8_t* out) noexcept {
  *out++ = 0;
  out = dns::write16(dns::write16(out, static_cast<std::size_t>(dns::Type::opt)), dns::kDefaultUdpBytes);
  return dns::write16(dns::write32(out, 0), 0);
}

// Moves `position` past one record, and returns the record without its owner. Returns nothing if the owner is not
// `name` or the record is cut short.
Bytes next_record(Bytes message, Bytes name, std::size_t& position) noexcept {
  std::array<std::uint8_t, dns::kMaxNameBytes> owner;
  if (!same_bytes(name, {owner.data(), dns::expand_name(message, position, owner.data())})) return {};
  const std::size_t start = position;
  if (start + dns::kRecordFixedBytes > message.size()) return {};
  position = start + dns::kRecordFixedBytes + dns::read16(&message[start + 8]);
  return position <= message.size() ? message.subspan(start, position - start) : Bytes{};
}

bool is_aged_copy(Bytes record, Bytes original) noexcept {
  return record.size() == original.size() && same_bytes(record.first(4), original.first(4)) &&
         dns::read32(&record[4]) <= dns::read32(&original[4]) && same_bytes(record.subspan(8), original.subspan(8));
}

}  // namespace

std::size_t write_query(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept {
  EntrySpec spec(shape, entry);
  return write_opt(write_question(spec, entry, dns::flag::kRecursionDesired, 0, out)) - out;
}

std::size_t write_response(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept {
  constexpr std::uint16_t kFlags = dns::flag::kResponse | dns::flag::kRecursionDesired | dns::flag::kRecursionAvailable;
  EntrySpec spec(shape, entry);
  std::uint8_t* end = write_question(spec, entry, kFlags, spec.records, out);
  for (std::size_t record = 0; record < spec.records; ++record) end = write_record(spec, record, end);
  return write_opt(end) - out;
}

std::size_t response_bytes(Shape shape, EntryNumber entry) noexcept {
  const EntrySpec spec(shape, entry);
  return dns::kHeaderBytes + spec.payload() + 4 + spec.records * (2 + dns::kRecordFixedBytes) + kOptBytes;
}

std::size_t payload_bytes(Shape shape, EntryNumber entry) noexcept { return EntrySpec(shape, entry).payload(); }

bool is_right_reply(Shape shape, EntryNumber entry, Bytes reply) noexcept {
  constexpr std::uint16_t kChecked = dns::flag::kResponse | dns::flag::kTruncated | dns::flag::kRcode;
  std::array<std::uint8_t, kResponseRoom> buffer;
  const Bytes response(buffer.data(), write_response(shape, entry, buffer.data()));
  const EntrySpec spec(shape, entry);
  const Bytes question = response.subspan(dns::kHeaderBytes, spec.name_bytes() + 4);
  const std::size_t first_record = dns::kHeaderBytes + question.size();
  if (reply.size() < first_record || (dns::read16(&reply[2]) & kChecked) != dns::flag::kResponse ||
      dns::read16(&reply[6]) != spec.records ||
      !same_bytes(reply.subspan(dns::kHeaderBytes, question.size()), question)) {
    return false;
  }
  const Bytes name = question.first(spec.name_bytes());
  std::array<Bytes, kMaxRecords> found;
  for (std::size_t i = 0, position = first_record; i < spec.records; ++i) found[i] = next_record(reply, name, position);
  for (std::size_t i = 0, position = first_record; i < spec.records; ++i) {
    const Bytes original = next_record(response, name, position);
    if (std::ranges::none_of(found, [&](Bytes record) { return is_aged_copy(record, original); })) return false;
  }
  return true;
}

std::optional<EntryNumber> entry_named(Bytes name) noexcept {
  if (name.empty() || name.size() < name[0] + 2 + kSerialLetters) return std::nullopt;
  std::uint64_t serial = 0;
  for (std::size_t i = 0; i < kSerialLetters; ++i) {
    const std::uint8_t letter = dns::lower(name[name[0] + 2 + i]);
    serial |= static_cast<std::uint64_t>((letter >= 'a' ? letter - 'a' : letter - '2' + 26) & 31) << 5 * i;
  }
  const EntryNumber entry = scramble(serial, kInverse);
  std::array<std::uint8_t, kQueryRoom> query;
  const std::size_t size = write_query(Shape::small, entry, query.data());
  const Bytes expected(&query[dns::kHeaderBytes], size - dns::kHeaderBytes - 4 - kOptBytes);
  return std::ranges::equal(name, expected, {}, dns::lower) ? std::optional(entry) : std::nullopt;
}

}  // namespace larder::bench
