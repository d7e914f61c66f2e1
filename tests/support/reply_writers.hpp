// Compares write_usual_reply() with write_reply(), which defines the right bytes.
#pragma once

#include <vector>

#include "client/lib/dns/usual_reply.hpp"

namespace larder::test {

enum class UsualReply { same, declined, wrong };

// Writes the reply both ways, each in `room` bytes. The answer is copied so that only the promised slack follows it,
// which lets a sanitizer see a read beyond that. Requires an answer that is fresh and not plain.
inline UsualReply compare_writers(const dns::Query& query, dns::Answer answer, Time now,
                                  const dns::ReplyOptions& options, std::size_t room) {
  constexpr std::uint8_t kFiller = 1;  // As part of a name, this goes on for ever.
  std::vector<std::uint8_t> records(answer.records.size() + dns::kUsualSlackBytes, kFiller);
  answer.records = {records.data(), copy_bytes(records.data(), answer.records)};

  constexpr std::size_t kGuardBytes = 64;
  std::vector<std::uint8_t> usual(room + kGuardBytes, 0xee);
  const std::size_t size = dns::write_usual_reply(query, answer, now, options, {usual.data(), room});
  if (std::count(usual.end() - kGuardBytes, usual.end(), 0xee) != kGuardBytes) return UsualReply::wrong;
  if (size == 0) return UsualReply::declined;

  std::vector<std::uint8_t> general(room);
  general.resize(dns::write_reply(query, answer, now, options, general));
  return same_bytes({usual.data(), size}, general) ? UsualReply::same : UsualReply::wrong;
}

}  // namespace larder::test
