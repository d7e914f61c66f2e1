#include "bench/workload/workload.hpp"

#include <array>

#include "bench/workload/labels.hpp"
#include "bench/workload/realistic.hpp"
#include "bench/workload/records.hpp"

namespace larder::bench {
namespace {

constexpr std::size_t kMaxRecords = 4;
constexpr std::array<Seconds, 8> kChurnTtls = {20, 30, 60, 60, 120, 300, 3600, 86400};

// Describes an entry's name and records. Their bytes are drawn afterwards from `random`.
struct EntrySpec {
  SplitMix random;
  Labels labels;
  dns::Type type = dns::Type::a;
  Seconds ttl = 3600;
  std::size_t records = 1;
  std::array<std::size_t, kMaxRecords> data_bytes{4};

  EntrySpec(Shape shape, EntryNumber entry) noexcept : random(entry), labels(random) {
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

  [[nodiscard]] std::size_t name_bytes() const noexcept { return labels.host_letters + labels.domain_letters + 7; }
  [[nodiscard]] std::size_t payload() const noexcept {
    return name_bytes() + data_bytes[0] + data_bytes[1] + data_bytes[2] + data_bytes[3];
  }
};

std::uint8_t* write_header(EntryNumber entry, std::uint16_t flags, std::size_t answers, std::uint8_t* out) noexcept {
  for (const std::size_t word : std::array<std::size_t, 6>{entry, flags, 1, answers, 0, 1}) {
    out = dns::write16(out, word);
  }
  return out;
}

std::uint8_t* write_question(EntrySpec& spec, EntryNumber entry, std::uint8_t* out) noexcept {
  out = write_top_label(spec.random, spec.labels.write(entry, spec.random, out));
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

}  // namespace

std::size_t write_query(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept {
  std::uint8_t* question = write_header(entry, dns::flag::kRecursionDesired, 0, out);
  if (is_realistic(shape)) return write_opt(realistic::write_question(shape, entry, question)) - out;
  EntrySpec spec(shape, entry);
  return write_opt(write_question(spec, entry, question)) - out;
}

std::size_t write_response(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept {
  if (is_realistic(shape)) return realistic::write_response(shape, entry, out);
  EntrySpec spec(shape, entry);
  std::uint8_t* end = write_question(spec, entry, write_header(entry, kResponseFlags, spec.records, out));
  for (std::size_t record = 0; record < spec.records; ++record) end = write_record(spec, record, end);
  return write_opt(end) - out;
}

std::size_t response_bytes(Shape shape, EntryNumber entry) noexcept {
  if (is_realistic(shape)) {
    std::array<std::uint8_t, kResponseRoom> response;
    return write_response(shape, entry, response.data());
  }
  const EntrySpec spec(shape, entry);
  return dns::kHeaderBytes + spec.payload() + 4 + spec.records * (2 + dns::kRecordFixedBytes) + kOptBytes;
}

std::size_t payload_bytes(Shape shape, EntryNumber entry) noexcept {
  if (!is_realistic(shape)) return EntrySpec(shape, entry).payload();
  std::array<std::uint8_t, kResponseRoom> response;
  const Records records({response.data(), write_response(shape, entry, response.data())});
  std::size_t bytes = records.name().size();
  for (const Records::Record& record : records.all()) bytes += record.data_bytes;
  return bytes;
}

bool is_right_reply(Shape shape, EntryNumber entry, Bytes reply, Seconds stale_ttl) noexcept {
  std::array<std::uint8_t, kResponseRoom> response;
  const Records original({response.data(), write_response(shape, entry, response.data())});
  const Records copy(reply);
  return copy.is_valid() && copy.is_aged_copy_of(original, stale_ttl);
}

std::optional<EntryNumber> entry_named(Shape shape, Bytes name, dns::Type type) noexcept {
  if (is_realistic(shape)) return realistic::entry_named(shape, name, type);
  const std::optional<EntryNumber> entry = spelled_number(name);
  if (!entry) return std::nullopt;
  EntrySpec spec(shape, *entry);
  std::array<std::uint8_t, kQueryRoom> question;
  write_question(spec, *entry, question.data());
  return spec.type == type && dns::same_name(name, {question.data(), spec.name_bytes()}) ? entry : std::nullopt;
}

std::size_t write_response_to(Shape shape, Bytes name, dns::Type type, std::uint8_t* out) noexcept {
  if (is_realistic(shape)) return realistic::write_response_to(shape, name, type, out);
  const std::optional<EntryNumber> entry = entry_named(shape, name, type);
  return entry ? write_response(shape, *entry, out) : 0;
}

}  // namespace larder::bench
