// Reads and changes the records of a finished message in place. Any bytes are safe to pass.
#pragma once

#include <algorithm>
#include <optional>

#include "arena/clock.hpp"
#include "client/lib/dns/reply.hpp"

namespace larder::resolver {

inline constexpr std::size_t kOptionHeaderBytes = 4;

// Says where one record lies in its message.
struct RecordPlace {
  dns::Type type;
  std::size_t data;
  std::size_t end;

  [[nodiscard]] std::size_t ttl() const noexcept { return data - 6; }
};

// Returns the position after the name, which is past the message's end if the name is cut short.
[[nodiscard]] inline std::size_t skip_name(Bytes message, std::size_t position) noexcept {
  while (position < message.size() && message[position] - 1U < dns::kMaxLabelBytes) position += message[position] + 1;
  return position + (position < message.size() && message[position] != 0 ? 2 : 1);
}

// Requires a whole header.
[[nodiscard]] inline std::size_t skip_questions(Bytes message) noexcept {
  std::size_t position = dns::kHeaderBytes;
  for (unsigned left = dns::read16(&message[4]); left != 0 && position < message.size(); --left)
    position = skip_name(message, position) + 4;
  return position;
}

// Calls `visitor(place)` for each record, up to the first that is cut short.
template <typename Visitor>
void for_each_record(Bytes message, const Visitor& visitor) {
  if (message.size() < dns::kHeaderBytes) return;
  std::size_t position = skip_questions(message);
  for (int left = dns::read16(&message[6]) + dns::read16(&message[8]) + dns::read16(&message[10]); left != 0; --left) {
    const std::size_t data = skip_name(message, position) + dns::kRecordFixedBytes;
    if (data > message.size()) return;
    position = data + dns::read16(&message[data - 2]);
    if (position > message.size()) return;
    visitor(RecordPlace{static_cast<dns::Type>(dns::read16(&message[data - dns::kRecordFixedBytes])), data, position});
  }
}

[[nodiscard]] inline std::optional<RecordPlace> find_opt(Bytes message) noexcept {
  std::optional<RecordPlace> opt;
  for_each_record(message, [&](const RecordPlace& record) {
    if (record.type == dns::Type::opt) opt = record;
  });
  return opt;
}

// Returns the first Extended DNS Error among some EDNS options in wire form. Its text is a view of them.
[[nodiscard]] inline std::optional<dns::ExtendedError> first_error(Bytes options) noexcept {
  std::optional<dns::ExtendedError> first;
  dns::for_each_option(options, [&](std::uint16_t code, Bytes data) {
    if (!first && code == dns::kExtendedErrorOption && data.size() >= 2)
      first = dns::ExtendedError{dns::read16(data.data()), as_text(data.subspan(2))};
  });
  return first;
}

// Returns 0 for a message with no records.
[[nodiscard]] inline Seconds least_ttl(Bytes message) noexcept {
  std::optional<Seconds> least;
  for_each_record(message, [&](const RecordPlace& record) {
    if (record.type == dns::Type::opt) return;
    least = std::min(least.value_or(UINT32_MAX), dns::read32(&message[record.ttl()]));
  });
  return least.value_or(0);
}

inline void reduce_ttls(MutableBytes message, Seconds age) noexcept {
  for_each_record(message, [&](const RecordPlace& record) {
    const Seconds ttl = dns::read32(&message[record.ttl()]);
    if (record.type != dns::Type::opt) dns::write32(&message[record.ttl()], ttl - std::min(ttl, age));
  });
}

// Adds an option whose data is zeroes to the message that fills `size` bytes of `buffer`, and returns the new size.
// The message stays as it is unless it ends with an OPT record, and the option fits.
[[nodiscard]] inline std::size_t add_option(MutableBytes buffer, std::size_t size, std::uint16_t code,
                                            std::size_t data_bytes) noexcept {
  const std::optional<RecordPlace> opt = find_opt(buffer.first(size));
  const std::size_t new_size = size + kOptionHeaderBytes + data_bytes;
  if (!opt || opt->end != size || new_size > std::min(buffer.size(), dns::kMaxMessageBytes)) return size;
  std::fill_n(dns::write16(dns::write16(&buffer[size], code), data_bytes), data_bytes, 0);
  dns::write16(&buffer[opt->data - 2], new_size - opt->data);
  return new_size;
}

// Encrypted messages are padded to multiples of these, so that their sizes say little of the name (RFC 8467).
inline constexpr std::size_t kQueryBlockBytes = 128;
inline constexpr std::size_t kReplyBlockBytes = 468;

[[nodiscard]] inline std::size_t pad(MutableBytes buffer, std::size_t size, std::size_t block_bytes) noexcept {
  constexpr std::uint16_t kPaddingOption = 12;
  const std::size_t past_block = (size + kOptionHeaderBytes) % block_bytes;
  return add_option(buffer, size, kPaddingOption, past_block == 0 ? 0 : block_bytes - past_block);
}

// Sets TC, leaves only the question and the OPT record, and returns the new size. Requires a well-formed message.
[[nodiscard]] inline std::size_t truncate(MutableBytes message) noexcept {
  const std::optional<RecordPlace> opt = find_opt(message);
  const std::size_t question_end = skip_questions(message);
  const std::size_t opt_start = opt ? opt->data - dns::kOptBytes : 0;
  const std::size_t opt_bytes = opt ? opt->end - opt_start : 0;
  std::memmove(message.data() + question_end, message.data() + opt_start, opt_bytes);
  dns::write16(&message[2], dns::read16(&message[2]) | dns::flag::kTruncated);
  dns::write16(dns::write32(&message[6], 0), opt ? 1 : 0);
  return question_end + opt_bytes;
}

}  // namespace larder::resolver
