#include "bench/workload/records.hpp"

#include <algorithm>
#include <utility>

#include "client/lib/dns/name.hpp"

namespace larder::bench {
namespace {

using NameBuffer = std::array<std::uint8_t, dns::kMaxNameBytes>;

// Walks through one record of a message.
struct RecordCursor {
  Bytes message;
  std::size_t position;

  Bytes take_name(NameBuffer& buffer) noexcept {
    return {buffer.data(), dns::expand_name(message, position, buffer.data())};
  }
  // Returns nothing if the cursor is already past `end`.
  Bytes take_until(std::size_t end) noexcept {
    const std::size_t start = std::exchange(position, end);
    return start <= end && end <= message.size() ? message.subspan(start, end - start) : Bytes{};
  }
  Bytes take(std::size_t count) noexcept { return take_until(position + count); }
};

bool take_same_name(RecordCursor& a, RecordCursor& b) noexcept {
  NameBuffer a_buffer;
  NameBuffer b_buffer;
  const Bytes name = a.take_name(a_buffer);
  return !name.empty() && dns::same_name(name, b.take_name(b_buffer));
}

// Compares everything but the TTLs.
bool is_same_record(Bytes a_message, const Records::Record& a, Bytes b_message, const Records::Record& b) noexcept {
  RecordCursor in_a{a_message, a.data_at};
  RecordCursor in_b{b_message, b.data_at};
  if (a.type != b.type || (a.type == dns::Type::mx && !same_bytes(in_a.take(2), in_b.take(2)))) return false;
  const bool has_name = a.type == dns::Type::cname || a.type == dns::Type::ptr || a.type == dns::Type::mx;
  for (int names = a.type == dns::Type::soa ? 2 : has_name ? 1 : 0; names > 0; --names) {
    if (!take_same_name(in_a, in_b)) return false;
  }
  const std::size_t a_end = a.data_at + a.data_bytes;
  if (in_a.position > a_end || !same_bytes(in_a.take_until(a_end), in_b.take_until(b.data_at + b.data_bytes))) {
    return false;
  }
  in_a.position = a.owner_at;
  in_b.position = b.owner_at;
  return take_same_name(in_a, in_b) && same_bytes(in_a.take(4), in_b.take(4));
}

}  // namespace

Records::Records(Bytes message) noexcept : message_(message), is_valid_(read()) {}

bool Records::read() noexcept {
  if (message_.size() < dns::kHeaderBytes) return false;
  NameBuffer buffer;
  RecordCursor cursor{message_, dns::kHeaderBytes};
  if (cursor.take_name(buffer).empty() || cursor.take(4).empty()) return false;
  question_ = message_.subspan(dns::kHeaderBytes, cursor.position - dns::kHeaderBytes);
  answers_ = dns::read16(&message_[6]);
  count_ = answers_ + dns::read16(&message_[8]);
  if (count_ > kMaxRecords) return false;
  for (Record& record : std::span(records_).first(count_)) {
    const std::size_t owner_at = cursor.position;
    if (cursor.take_name(buffer).empty()) return false;
    const Bytes fixed = cursor.take(dns::kRecordFixedBytes);
    if (fixed.empty()) return false;
    record = {.owner_at = owner_at,
              .ttl_at = cursor.position - 6,
              .data_at = cursor.position,
              .data_bytes = dns::read16(&fixed[8]),
              .type = dns::Type{dns::read16(fixed.data())},
              .ttl = dns::read32(&fixed[4])};
    cursor.position += record.data_bytes;
  }
  return cursor.position <= message_.size();
}

std::string Records::name_at(std::size_t position) const {
  NameBuffer buffer;
  const Bytes name = RecordCursor{message_, position}.take_name(buffer);
  std::string lowered(name.size(), 0);
  std::ranges::transform(name, lowered.begin(), dns::lower);
  return lowered;
}

std::string Records::last_name() const {
  std::string name = name_at(dns::kHeaderBytes);
  const auto is_next = [&](const Record& record) {
    return record.type == dns::Type::cname && name_at(record.owner_at) == name;
  };
  for (std::size_t hops = 0; hops < answers_; ++hops) {
    const auto alias = std::ranges::find_if(answers(), is_next);
    if (alias == answers().end()) break;
    name = name_at(alias->data_at);
  }
  return name;
}

bool Records::is_aged_copy_of(const Records& original, Seconds stale_ttl) const noexcept {
  constexpr std::uint16_t kChecked = dns::flag::kResponse | dns::flag::kTruncated | dns::flag::kRcode;
  const auto has_all = [&](std::span<const Record> copies, std::span<const Record> originals) {
    return std::ranges::all_of(originals, [&](const Record& wanted) {
      return std::ranges::any_of(copies, [&](const Record& copy) {
        return copy.ttl <= std::max(wanted.ttl, stale_ttl) && is_same_record(message_, copy, original.message_, wanted);
      });
    });
  };
  return ((dns::read16(&message_[2]) ^ dns::read16(&original.message_[2])) & kChecked) == 0 &&
         same_bytes(question_, original.question_) && answers_ == original.answers_ &&
         has_all(answers(), original.answers()) && has_all(authority(), original.authority());
}

}  // namespace larder::bench
