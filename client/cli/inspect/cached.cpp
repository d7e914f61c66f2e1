#include "client/cli/inspect/cached.hpp"

#include <algorithm>

#include "client/cachedb/format/unbound_entry.hpp"
#include "client/common/text/fields.hpp"
#include "client/common/text/words.hpp"
#include "client/lib/dns/name.hpp"
#include "client/lib/dns/reply.hpp"

namespace larder::cli {

std::optional<Cached> Cached::decode(const arena::Arena& arena, const arena::Blob& blob, arena::Offset offset,
                                     Time now) {
  if (blob.discard_at() <= now || !blob.intact()) return std::nullopt;
  if (const auto unbounds = dns::UnboundEntry::parse(blob.item())) {
    const dns::Variant variant{.checking_disabled = (unbounds->flags & dns::flag::kCheckingDisabled) != 0};
    return Cached{blob,
                  arena.segment_of(offset),
                  {lower_case(as_text(unbounds->name)), unbounds->type, variant},
                  unbounds->entry,
                  true};
  }
  std::optional<dns::KeyParts> key = dns::parse_key(blob.key());
  if (!key || key->variant.audience == dns::Audience::scope_list) return std::nullopt;
  const auto entry = dns::Entry::parse(blob.value(), blob.discard_at());
  if (!entry) return std::nullopt;
  return Cached{blob, arena.segment_of(offset), std::move(*key), *entry};
}

Bytes Cached::response(Time now) const {
  thread_local std::array<std::uint8_t, dns::kMaxMessageBytes> buffer;
  // It may have been stored since the caller read the clock.
  return {buffer.data(), dns::write_stored_response(key, entry, std::max(now, entry.stored_at()), buffer)};
}

std::optional<Answer> Cached::answer(Time now) const {
  Answer answer{.name = key.name,
                .type = key.type,
                .checking_disabled = key.variant.checking_disabled,
                .tag = std::string(key.variant.tag),
                .audience = key.variant.audience,
                .subnet = key.variant.subnet,
                .is_unbounds = is_unbounds,
                .rcode = entry.rcode,
                .authentic = entry.authentic,
                .detail = entry.detail};
  if (!read_records(response(now), answer)) return std::nullopt;
  return answer;
}

bool Cached::is_denial(Time now) const {
  if (entry.rcode != dns::Rcode::noerror) return entry.rcode == dns::Rcode::nxdomain;
  if (entry.plain_count != 0) return false;
  const std::optional<Answer> whole = answer(now);
  return whole && std::none_of(whole->records.begin(), whole->records.end(), [&](const Record& record) {
           return record.section == dns::Section::answer && (record.type == key.type || key.type == dns::Type::any);
         });
}

std::optional<Listing> Listing::of(const Cached& cached, Instant now) {
  std::optional<Answer> answer = cached.answer(now.time);
  if (!answer) return std::nullopt;
  const dns::Entry& entry = cached.entry;
  return Listing{.answer = std::move(*answer),
                 .unix_seconds = now.unix_seconds,
                 .stale = !entry.fresh_at(now.time),
                 .ttl_left = entry.expires_at - std::min(now.time, entry.expires_at),
                 .age = now.time - std::min(now.time, entry.stored_at()),
                 .hits = arena::approximate_hits(cached.blob.heat()),
                 .segment = cached.segment,
                 .bytes = cached.blob.size()};
}

std::string question_text(std::string_view name, dns::Type type) {
  return dns::name_text(text_bytes(name)) + ' ' + type_text(type);
}

}  // namespace larder::cli
