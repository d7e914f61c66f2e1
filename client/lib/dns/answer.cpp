#include "client/lib/dns/answer.hpp"

namespace larder::dns {

std::uint8_t* Answer::write_fields(std::uint8_t* to) const noexcept {
  unsigned shape = static_cast<unsigned>(dnssec_level) << format::kDnssecLevelShift | plain_count;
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
