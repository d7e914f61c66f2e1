#include "client/dns/entry.hpp"

#include "client/dns/entry_format.hpp"

namespace larder::dns {

std::optional<Entry> Entry::parse(Bytes value, Time discard_at) noexcept {
  format::Cursor cursor(value);
  const std::uint8_t shape = cursor.byte();
  std::optional<Entry> entry(std::in_place);
  entry->detail = static_cast<Detail>(shape >> format::kDetailShift & 3);
  entry->ttl = cursor.seconds();
  if ((shape & format::kHasStaleSeconds) != 0) entry->stale_seconds = cursor.seconds();
  entry->expires_at = discard_at - entry->stale_seconds;

  if ((shape & format::kHasSets) == 0) {
    entry->plain_count = shape & format::kPlainCountMask;
    if (entry->plain_count == 0) cursor.fail();
  } else {
    entry->authentic = (shape & format::kAuthentic) != 0;
    entry->authority_optional = (shape & format::kAuthorityOptional) != 0;
    if ((shape & format::kHasRcode) != 0) entry->rcode = static_cast<Rcode>(cursor.number() & 0xfff);
    if ((shape & format::kHasErrors) != 0) entry->errors = cursor.bytes(cursor.number());
    if (!for_each_option(entry->errors, [](std::uint16_t, Bytes) {})) cursor.fail();
  }
  entry->records = cursor.rest();
  if (!cursor.ok() || entry->detail > Detail::dnssec || entry->stale_seconds > discard_at) entry.reset();
  return entry;
}

std::uint8_t* Entry::write_fields(std::uint8_t* to) const noexcept {
  unsigned shape = static_cast<unsigned>(detail) << format::kDetailShift | plain_count;
  if (stale_seconds != 0) shape |= format::kHasStaleSeconds;
  if (plain_count == 0) {
    shape |= format::kHasSets | (authentic ? format::kAuthentic : 0) |
             (rcode != Rcode::noerror ? format::kHasRcode : 0) | (errors.empty() ? 0 : format::kHasErrors) |
             (authority_optional ? format::kAuthorityOptional : 0);
  }
  *to++ = static_cast<std::uint8_t>(shape);
  to = format::write_seconds(to, ttl);
  if (stale_seconds != 0) to = format::write_seconds(to, stale_seconds);
  if (rcode != Rcode::noerror) to = format::write_number(to, static_cast<std::size_t>(rcode));
  return errors.empty() ? to : copy_bytes(format::write_number(to, errors.size()), errors);
}

}  // namespace larder::dns
