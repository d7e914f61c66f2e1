#include "client/resolver/local/local_reply.hpp"

#include <algorithm>
#include <cassert>

namespace larder::resolver {

std::size_t write_local_reply(const dns::Query& query, std::span<const LocalRecord> records, Seconds ttl,
                              const dns::ReplyOptions& options, MutableBytes out) noexcept {
  assert(!records.empty());
  const dns::Type type = query.type == dns::Type::any ? records.front().type : query.type;
  std::size_t count = 0;
  std::size_t answer_bytes = 0;
  for (const LocalRecord& record : records) {
    if (record.type != type) continue;
    ++count;
    answer_bytes += 2 + dns::kRecordFixedBytes + record.data.size();
  }

  const std::size_t empty_bytes = dns::write_error(query, dns::Rcode::noerror, options, out);
  const std::size_t udp_bytes = std::clamp(query.udp_bytes, dns::kClassicUdpBytes, options.max_udp_bytes);
  const std::size_t room = options.transport == dns::Transport::udp ? udp_bytes : dns::kMaxMessageBytes;
  if (empty_bytes + answer_bytes > std::min(room, out.size())) {
    dns::write16(&out[2], dns::read16(&out[2]) | dns::flag::kTruncated);
    return empty_bytes;
  }

  // The answers go between the question and any OPT record.
  const std::size_t question_end = dns::kHeaderBytes + query.question_bytes();
  std::uint8_t* to = out.data() + question_end;
  std::memmove(to + answer_bytes, to, empty_bytes - question_end);
  for (const LocalRecord& record : records) {
    if (record.type != type) continue;
    to = dns::write16(to, dns::kPointerBits | dns::kHeaderBytes);
    to = dns::write16(to, static_cast<std::uint16_t>(type));
    to = dns::write16(to, dns::kClassIn);
    to = dns::write32(to, ttl);
    to = copy_bytes(dns::write16(to, record.data.size()), text_bytes(record.data));
  }
  dns::write16(&out[6], count);
  return empty_bytes + answer_bytes;
}

}  // namespace larder::resolver
