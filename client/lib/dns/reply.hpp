#pragma once

#include <optional>
#include <string_view>

#include "client/lib/dns/answer.hpp"
#include "client/lib/dns/key.hpp"
#include "client/lib/dns/query.hpp"

namespace larder::dns {

inline constexpr Seconds kStaleTtl = 30;  // RFC 8767 section 4 recommends this TTL for stale records.

// An Extended DNS Error (RFC 8914).
struct ExtendedError {
  std::uint16_t code = 0;
  std::string_view text;

  // size() and write() are for the whole EDNS option, with its code and length.
  [[nodiscard]] std::size_t size() const noexcept { return 6 + text.size(); }
  std::uint8_t* write(std::uint8_t* to) const noexcept {
    return copy_bytes(write16(write16(write16(to, kExtendedErrorOption), size() - 4), code), text_bytes(text));
  }
};

struct ReplyOptions {
  Transport transport = Transport::udp;
  std::uint16_t max_udp_bytes = kDefaultUdpBytes;  // We advertise this size, and it caps the client's.
  // These random bits choose which address comes first. 0 keeps the stored order.
  std::uint32_t rotation = 0;
  std::optional<std::uint8_t> scope;  // If set, the client's subnet option comes back with this scope.
  // If set, expired records get kStaleTtl, and an extended error marks the reply as stale.
  bool stale = false;
  std::optional<ExtendedError> error;  // This error is added after those that the answer has.
};

// Writes the reply that is right for this client: its ID and spelling, TTLs counted down to `now`, EDNS, DO and AD, and
// TC if it does not fit in what the client or `out` takes. Returns its size, or 0 if the answer is malformed or `out`
// is smaller than kClassicUdpBytes. It never allocates, and it may overwrite bytes of `out` past the reply.
[[nodiscard]] std::size_t write_reply(const Query& query, const Answer& answer, Time now, const ReplyOptions& options,
                                      MutableBytes out) noexcept;

// Writes a reply with no records. It works for any Query that parse_query() returned an rcode for.
[[nodiscard]] std::size_t write_error(const Query& query, Rcode rcode, const ReplyOptions& options,
                                      MutableBytes out) noexcept;

// Writes the response that would store this answer again, with its CD, DO, subnet and errors. A message has no place
// for the tag. Returns the size, or 0 if the answer is malformed. Requires kMaxMessageBytes of room.
[[nodiscard]] std::size_t write_stored_response(const KeyParts& key, const Answer& answer, Time now,
                                                MutableBytes out) noexcept;

}  // namespace larder::dns
