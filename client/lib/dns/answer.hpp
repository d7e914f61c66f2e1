// An answer is the value stored under a DNS key: a response's records, without what the key or the client supplies.
// docs/format.md describes the bytes, and answer_format.hpp has the pieces that the encoder and the reply writer share.
#pragma once

#include <optional>

#include "client/lib/dns/answer_format.hpp"

namespace larder::dns {

// How much of DNSSEC the query that fetched an answer asked for. A client that asks for more gets a miss.
enum class DnssecLevel : std::uint8_t {
  records,
  ad_bit,  // The query had AD, so the upstream said whether it had validated the answer.
  dnssec,  // The query had DO, so the upstream sent signatures and proofs too.
};

// An answer's leading fields, parsed, and views of its remaining bytes.
struct Answer {
  Time expires_at = 0;
  Seconds ttl = 0;            // This is the least of its records' TTLs when it was stored.
  Seconds stale_seconds = 0;  // The answer is kept for this long after it expires, to be served stale.
  Rcode rcode = Rcode::noerror;
  DnssecLevel dnssec_level = DnssecLevel::records;
  bool authentic = false;
  bool authority_optional = false;  // If so, a reply with no room for the authority section needs no TC bit.
  // A plain answer is only A, AAAA or one-string TXT records of the name that was asked. This is their number, or 0 for
  // any other answer.
  std::uint8_t plain_count = 0;
  Bytes errors;  // These are its Extended DNS Errors, as options in wire form.
  Bytes records;

  // Returns nothing if the leading fields are malformed. The records are checked later, as a reply is written.
  [[nodiscard]] static std::optional<Answer> parse(Bytes value, Time discard_at) noexcept;

  // Does the same in place, which lets GCC keep the fields in registers. Requires that they have their default values.
  [[nodiscard]] bool read(Bytes value, Time discard_at) noexcept;

  [[nodiscard]] static bool is_plain(Bytes value) noexcept {
    return !value.empty() && (value[0] & format::kHasSets) == 0;
  }

  // write_fields() writes all but the records, and returns the end. That takes at most this much, plus the errors'
  // size.
  static constexpr std::size_t kMaxFieldBytes = 16;
  std::uint8_t* write_fields(std::uint8_t* to) const noexcept;

  [[nodiscard]] Time stored_at() const noexcept { return expires_at - ttl; }
  [[nodiscard]] Seconds age_at(Time now) const noexcept { return now - std::min(now, stored_at()); }
  [[nodiscard]] bool fresh_at(Time now) const noexcept { return now < expires_at; }
};

inline bool Answer::read(Bytes value, Time discard_at) noexcept {
  format::Cursor cursor(value);
  const std::uint8_t shape = cursor.byte();
  dnssec_level = static_cast<DnssecLevel>(shape >> format::kDnssecLevelShift & 3);
  if (dnssec_level > DnssecLevel::dnssec) return false;
  ttl = cursor.seconds();
  if ((shape & format::kHasStaleSeconds) != 0) stale_seconds = cursor.seconds();
  if (stale_seconds > discard_at) return false;
  expires_at = discard_at - stale_seconds;

  if ((shape & format::kHasSets) == 0) {
    plain_count = shape & format::kPlainCountMask;
    if (plain_count == 0) return false;
  } else {
    authentic = (shape & format::kAuthentic) != 0;
    authority_optional = (shape & format::kAuthorityOptional) != 0;
    if ((shape & format::kHasRcode) != 0) rcode = static_cast<Rcode>(cursor.number() & 0xfff);
    if ((shape & format::kHasErrors) != 0) errors = cursor.bytes(cursor.number());
    if (!for_each_option(errors, [](std::uint16_t, Bytes) {})) return false;
  }
  records = cursor.rest();
  return cursor.ok();
}

inline std::optional<Answer> Answer::parse(Bytes value, Time discard_at) noexcept {
  std::optional<Answer> answer(std::in_place);
  if (!answer->read(value, discard_at)) answer.reset();
  return answer;
}

}  // namespace larder::dns
