// Fuzzes a DNS message, as a client's query and as an upstream's response.
#include <vector>

#include "client/lib/dns/encoder.hpp"
#include "client/lib/dns/name.hpp"
#include "client/lib/dns/reply.hpp"
#include "fuzz/fuzz.hpp"
#include "support/reply_writers.hpp"

namespace larder::dns {
namespace {

using fuzz::insist;

constexpr Time kNow = kBootTime + 100;

void check_as_query(Bytes message) {
  Query query;
  const std::optional<Rcode> rcode = parse_query(message, query);
  if (!rcode) return;
  std::array<std::uint8_t, kClassicUdpBytes> out;
  const Bytes refusal(out.data(), write_error(query, *rcode, {.scope = 0}, out));
  insist(refusal.size() >= kHeaderBytes && read16(refusal.data()) == query.id, "every query can be refused");
  if (*rcode != Rcode::noerror) return;
  insist(responds_to(refusal, query), "a reply echoes the question");

  std::array<std::uint8_t, kMaxQueryBytes> forwarded;
  Query again;
  insist(parse_query({forwarded.data(), write_query(query, forwarded.data())}, again) == Rcode::noerror &&
             same_bytes(again.name(), query.name()) && again.subnet == query.subnet,
         "a query is forwarded as it came");

  const Key key(query, {});
  const std::optional<KeyParts> parts = parse_key(key.bytes());
  insist(parts && same_name(text_bytes(parts->name), query.name()) && parts->type == query.type, "a key reads back");
  insist(name_range(query.name()).contains(key.bytes()), "a purge of the name finds the key");
  insist(parse_name(name_text(query.name())) == as_text(query.name()), "a name's text reads back");
}

// Bit 0 is EDNS, 1 is DO and 2 is TCP.
void check_reply(const Encoded& encoded, unsigned client, std::uint32_t rotation) {
  static Encoder encoder;
  static std::vector<std::uint8_t> large(kMaxMessageBytes);
  static std::vector<std::uint8_t> small(kDefaultUdpBytes);
  static std::vector<std::uint8_t> second(kMaxMessageBytes);

  Query query = encoded.query;
  query.has_edns = (client & 1) != 0;
  query.dnssec_ok = (client & 2) != 0;
  // The ID chooses where the room runs out.
  const auto edns_bytes =
      static_cast<std::uint16_t>(kDefaultUdpBytes - query.id % (kDefaultUdpBytes - kClassicUdpBytes));
  query.udp_bytes = query.has_edns ? edns_bytes : kClassicUdpBytes;
  const bool tcp = (client & 4) != 0;
  ReplyOptions options{.transport = tcp ? Transport::tcp : Transport::udp, .rotation = rotation};
  std::vector<std::uint8_t>& out = tcp ? large : small;

  const Bytes reply(out.data(), write_reply(query, encoded.answer(), kNow, options, out));
  insist(responds_to(reply, query), "every entry gives a reply");
  insist(tcp || reply.size() <= query.udp_bytes, "a reply fits its client");
  if (const Answer answer = encoded.answer(); answer.plain_count == 0 && answer.fresh_at(kNow)) {
    insist(test::compare_writers(query, answer, kNow, options, kDefaultUdpBytes) != test::UsualReply::wrong,
           "both writers give the same reply");
  }
  if ((read16(&reply[2]) & flag::kTruncated) != 0) return;

  const Encoded& again = encoder.encode(reply, DnssecLevel::dnssec, {}, kNow);
  insist(again.has_answer(), "a reply is a sound message");
  if (!tcp || !query.dnssec_ok) return;
  options.rotation = 0;
  insist(same_bytes(reply, {second.data(), write_reply(query, again.answer(), kNow, options, second)}),
         "a whole reply, stored again, gives the same reply");
}

void check_as_response(Bytes message) {
  static Encoder encoder;
  const Encoded& encoded = encoder.encode(message, DnssecLevel::dnssec, {}, kNow);
  if (!encoded.has_answer()) return;
  insist(Answer::parse(encoded.value, encoded.discard_at).has_value(), "an entry reads back");
  insist(encoded.discard_at - kNow <= kMaxTtl, "no TTL passes the cap");
  for (const unsigned client : {0, 1, 3, 4, 5, 7}) check_reply(encoded, client, encoded.query.id << 16U);

  const Policy private_entries{.min_ttl = 5, .stale_seconds = 60, .keep_unrelated = true};
  if (const Encoded& whole = encoder.encode(message, DnssecLevel::records, private_entries, kNow); whole.has_answer()) {
    check_reply(whole, 5, 0);
  }
}

void check_message(Bytes message) {
  check_as_query(message);
  check_as_response(message);
}

}  // namespace
}  // namespace larder::dns

LARDER_FUZZ_TARGET(larder::dns::check_message)
