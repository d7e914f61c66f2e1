// Fuzzes what comes from Valkey: a value, the bytes of replies, or the lines of the purge log.
#include <vector>

#include "arena/support/base/error.hpp"
#include "client/common/fleet/purge_set.hpp"
#include "client/common/valkey/resp.hpp"
#include "client/lib/dns/name.hpp"
#include "fuzz/fuzz.hpp"

namespace larder::fleet {
namespace {

using fuzz::insist;

void check_value(fuzz::Script& script) {
  constexpr UnixMilliseconds kNow = 1'800'000'000'000;
  static const std::string name = dns::parse_name("www.example.com");
  static std::vector<std::uint8_t> room(dns::kMaxMessageBytes);
  static dns::Encoder encoder;

  dns::Query query = dns::Query::about(text_bytes(name), static_cast<dns::Type>(script.byte()));
  query.has_edns = query.dnssec_ok = true;
  const std::optional<Value> value = Value::parse(script.rest());
  if (!value) return;
  insist(same_bytes(text_bytes(value->encode()), script.rest()), "a value reads back");
  const std::size_t size = value->write_response(query, {}, kNow, room);
  if (size == 0) return;

  const dns::Encoded& encoded = encoder.encode({room.data(), size}, dns::DnssecLevel::dnssec, {}, kBootTime);
  if (encoded.cacheability != dns::Cacheability::cacheable) return;
  insist(dns::responds_to({room.data(), size}, query), "a response is to the question");

  // The input's own TTLs may disagree with each other. What the encoder made of it is what an honest host would share.
  const Value shared{value->expires_at, 0, encoded.value};
  const Seconds most = std::min(encoded.answer().ttl, shared.seconds_left(kNow));
  const std::size_t next_size = shared.write_response(query, {}, kNow, room);
  insist(next_size != 0, "what one host shares, another can read");
  const dns::Encoded& next = encoder.encode({room.data(), next_size}, dns::DnssecLevel::dnssec, {}, kBootTime);
  insist(next.cacheability != dns::Cacheability::cacheable || next.answer().ttl <= most, "no hop extends a TTL");
}

void check_replies(fuzz::Script& script) {
  valkey::ReplyReader reader;
  try {
    while (!script.done()) static_cast<void>(reader.feed(script.piece()));
  } catch (const Error&) {
    return;  // The resolver hangs up.
  }
}

void check_purge_log(fuzz::Script& script) {
  std::vector<std::string> lines;
  while (!script.done()) lines.emplace_back(as_text(script.piece()));
  PurgeSet forwards;
  PurgeSet backwards;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    forwards.add(lines[i]);
    backwards.add(lines[lines.size() - 1 - i]);
  }
  insist(forwards.lines() == backwards.lines(), "the order of arrival does not matter");
  insist(forwards.targets_since(backwards).empty(), "nothing is purged twice");
  for (const Target& target : forwards.targets_since({})) {
    insist(target.range().contains(text_bytes(target.labels() + 'A')), "a purge covers its own name");
  }
}

void check_input(Bytes input) {
  fuzz::Script script(input);
  switch (script.byte()) {
    case 'r': return check_replies(script);
    case 'p': return check_purge_log(script);
    default: return check_value(script);
  }
}

}  // namespace
}  // namespace larder::fleet

LARDER_FUZZ_TARGET(larder::fleet::check_input)
