#include "client/cli/inspect/cached_answer.hpp"

#include <algorithm>

#include "client/cachedb/format/unbound_entry.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/words.hpp"
#include "client/lib/dns/name.hpp"
#include "client/lib/dns/reply.hpp"

namespace larder::cli {

std::optional<CachedAnswer> CachedAnswer::decode(const arena::Arena& arena, const arena::Entry& entry,
                                                 arena::Offset offset, Time now) {
  if (entry.discard_at() <= now || !entry.intact()) return std::nullopt;
  if (const auto unbound_entry = dns::UnboundEntry::parse(entry.fields())) {
    const dns::Variant variant{.checking_disabled = (unbound_entry->flags & dns::flag::kCheckingDisabled) != 0};
    return CachedAnswer{entry,
                        arena.segment_of(offset),
                        {lower_case(as_text(unbound_entry->name)), unbound_entry->type, variant},
                        unbound_entry->answer,
                        true};
  }
  std::optional<dns::KeyParts> key = dns::parse_key(entry.key());
  if (!key || key->variant.subnet_scope == dns::SubnetScope::scope_list) return std::nullopt;
  const auto answer = dns::Answer::parse(entry.value(), entry.discard_at());
  if (!answer) return std::nullopt;
  return CachedAnswer{entry, arena.segment_of(offset), std::move(*key), *answer};
}

Bytes CachedAnswer::response(Time now) const {
  thread_local std::array<std::uint8_t, dns::kMaxMessageBytes> buffer;
  // The answer may have been stored after the caller read the clock.
  return {buffer.data(), dns::write_stored_response(key, answer, std::max(now, answer.stored_at()), buffer)};
}

std::optional<DecodedAnswer> CachedAnswer::decoded(Time now) const {
  DecodedAnswer result{.name = key.name,
                       .type = key.type,
                       .checking_disabled = key.variant.checking_disabled,
                       .tag = std::string(key.variant.tag),
                       .subnet_scope = key.variant.subnet_scope,
                       .subnet = key.variant.subnet,
                       .without_do = key.variant.without_do,
                       .is_unbound_entry = is_unbound_entry,
                       .rcode = answer.rcode,
                       .authentic = answer.authentic,
                       .dnssec_level = answer.dnssec_level};
  if (!read_records(response(now), result)) return std::nullopt;
  return result;
}

bool CachedAnswer::is_denial(Time now) const {
  if (answer.rcode != dns::Rcode::noerror) return answer.rcode == dns::Rcode::nxdomain;
  if (answer.plain_count != 0) return false;
  const std::optional<DecodedAnswer> whole = decoded(now);
  return whole && std::none_of(whole->records.begin(), whole->records.end(), [&](const Record& record) {
           return record.section == dns::Section::answer && (record.type == key.type || key.type == dns::Type::any);
         });
}

std::optional<Listing> Listing::of(const CachedAnswer& cached, Instant now) {
  std::optional<DecodedAnswer> decoded = cached.decoded(now.time);
  if (!decoded) return std::nullopt;
  const dns::Answer& answer = cached.answer;
  return Listing{.answer = std::move(*decoded),
                 .unix_seconds = now.unix_seconds,
                 .stale = !answer.fresh_at(now.time),
                 .ttl_left = answer.expires_at - std::min(now.time, answer.expires_at),
                 .age = now.time - std::min(now.time, answer.stored_at()),
                 .hits = arena::approximate_hits(cached.entry.heat()),
                 .segment = cached.segment,
                 .bytes = cached.entry.size()};
}

std::string question_text(std::string_view name, dns::Type type) {
  return dns::name_text(text_bytes(name)) + ' ' + type_text(type);
}

}  // namespace larder::cli
