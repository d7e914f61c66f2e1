// Fuzzes a key and a value from the arena, where any client may have put any bytes.
#include <vector>

#include "client/cachedb/format/unbound_entry.hpp"
#include "client/lib/answers/scope_list.hpp"
#include "client/lib/dns/name.hpp"
#include "client/lib/dns/reply.hpp"
#include "fuzz/fuzz.hpp"
#include "support/reply_writers.hpp"

namespace larder::dns {
namespace {

using fuzz::insist;

std::vector<std::uint8_t>& message_room() {
  static std::vector<std::uint8_t> room(kMaxMessageBytes);
  return room;
}

void check_replies(const KeyParts& key, const Answer& answer, Time now, std::uint8_t client) {
  static std::vector<std::uint8_t> small(kClassicUdpBytes);
  Query query = Query::about(text_bytes(key.name), key.type);
  query.has_edns = (client & 1) != 0;
  query.dnssec_ok = (client & 3) == 3;
  query.subnet = key.variant.subnet;
  ReplyOptions options{.rotation = std::uint32_t{client} << 24, .stale = (client & 4) != 0};
  if ((client & 8) != 0) options.scope = 24;

  const std::size_t size = write_reply(query, answer, now, options, small);
  insist(size == 0 || (size <= small.size() && responds_to({small.data(), size}, query)), "a reply is to the question");
  insist(write_stored_response(key, answer, now, message_room()) <= kMaxMessageBytes, "a dump fits in a message");
  if (answer.plain_count != 0 || !answer.fresh_at(now)) return;
  insist(test::compare_writers(query, answer, now, {.rotation = options.rotation}, small.size()) !=
             test::UsualReply::wrong,
         "both writers give the same reply");
}

void check_scope_list(Bytes value, Time discard_at, const Subnet& source) {
  ScopeList list;
  list.merge(value, discard_at, 0);
  const std::string encoded = list.encode(discard_at);
  const ScopeList::Candidates before = ScopeList::candidates(value, source);
  const ScopeList::Candidates after = ScopeList::candidates(text_bytes(encoded), source);
  insist(before.lengths == after.lengths && before.exact == after.exact, "a scope list reads back");
}

void check_entry(Bytes input) {
  fuzz::Script script(input);
  const std::uint8_t client = script.byte();
  const Time discard_at = script.number<Time>() & kLastTime;
  const Time now = discard_at - script.byte();
  const Bytes key = script.piece();
  const Bytes value = script.rest();

  const std::optional<KeyParts> parts = parse_key(key);
  if (parts) {
    const Bytes name = text_bytes(parts->name);
    insist(parse_name(name_text(name)) == parts->name, "a key's name is a name");
    insist(parse_key(Key(Query::about(name, parts->type), parts->variant).bytes()).has_value(), "a key is rebuilt");
    if (const auto answer = Answer::parse(value, discard_at)) check_replies(*parts, *answer, now, client);
  }
  check_scope_list(value, discard_at, parts ? parts->variant.subnet : Subnet{});

  const std::array<std::uint8_t, 2 + UnboundKey::kHashBytes> unbound_key{0, 1};
  for (const Bytes candidate : {key, Bytes(unbound_key)}) {
    if (const auto answer = UnboundEntry::parse({candidate, value, discard_at})) {
      insist(answer->write_response(now, message_room()) <= kMaxMessageBytes, "Unbound's response fits in a message");
    }
  }
}

}  // namespace
}  // namespace larder::dns

LARDER_FUZZ_TARGET(larder::dns::check_entry)
