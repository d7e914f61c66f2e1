#include "client/resolver/local/local_reply.hpp"

#include <algorithm>
#include <cstring>

#include "client/lib/dns/name.hpp"

namespace larder::resolver {

const LocalRecord& local_soa() noexcept {
  static const LocalRecord soa = [] {
    // These are the serial number, the times for secondary servers, and the TTL of a denial.
    std::array<std::uint8_t, 20> numbers;
    std::uint8_t* to = numbers.data();
    for (const std::uint32_t number : {1U, 3600U, 1200U, 604800U, LocalAnswer::kTtl}) to = dns::write32(to, number);
    return LocalRecord{dns::Type::soa,
                       (dns::parse_name("localhost") + dns::parse_name("nobody.invalid")).append(as_text(numbers))};
  }();
  return soa;
}

std::size_t write_local_reply(const dns::Query& query, const LocalAnswer& answer, dns::ReplyOptions options,
                              MutableBytes out) noexcept {
  std::span<const LocalRecord> records = answer.records;
  dns::Type type = query.type == dns::Type::any && !records.empty() ? records.front().type : query.type;
  std::size_t owner_at = dns::kHeaderBytes;
  const bool is_denial = std::ranges::find(records, type, &LocalRecord::type) == records.end();
  if (is_denial) {
    records = {&local_soa(), 1};
    type = dns::Type::soa;
    if (answer.zone_bytes != 0) owner_at += query.name_bytes - answer.zone_bytes;
  }
  std::size_t count = 0;
  std::size_t record_bytes = 0;
  for (const LocalRecord& record : records) {
    if (record.type != type) continue;
    ++count;
    record_bytes += 2 + dns::kRecordFixedBytes + record.data.size();
  }

  options.error = answer.error;
  const std::size_t empty_bytes = dns::write_error(query, answer.rcode, options, out);
  const std::size_t udp_bytes = std::clamp(query.udp_bytes, dns::kClassicUdpBytes, options.max_udp_bytes);
  const std::size_t room = options.transport == dns::Transport::udp ? udp_bytes : dns::kMaxMessageBytes;
  if (empty_bytes + record_bytes > std::min(room, out.size())) {
    dns::write16(&out[2], dns::read16(&out[2]) | dns::flag::kTruncated);
    return empty_bytes;
  }

  // The records go between the question and any OPT record.
  const std::size_t question_end = dns::kHeaderBytes + query.question_bytes();
  std::uint8_t* to = out.data() + question_end;
  std::memmove(to + record_bytes, to, empty_bytes - question_end);
  for (const LocalRecord& record : records) {
    if (record.type != type) continue;
    to = dns::write16(to, dns::kPointerBits | owner_at);
    to = dns::write16(to, static_cast<std::uint16_t>(type));
    to = dns::write16(to, dns::kClassIn);
    to = dns::write32(to, answer.ttl);
    to = copy_bytes(dns::write16(to, record.data.size()), text_bytes(record.data));
  }
  dns::write16(&out[is_denial ? 8 : 6], count);
  return empty_bytes + record_bytes;
}

}  // namespace larder::resolver
