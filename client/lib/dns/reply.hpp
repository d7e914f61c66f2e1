#pragma once

#include <optional>
#include <string_view>

#include "client/lib/dns/answer.hpp"
#include "client/lib/dns/key.hpp"
#include "client/lib/dns/query.hpp"

namespace larder::dns {

inline constexpr Seconds kStaleTtl = 30;  // RFC 8767 section 4.

// RFC 8914.
struct ExtendedError {
  std::uint16_t code = 0;
  std::string_view text;

  // As an EDNS option.
  [[nodiscard]] std::size_t size() const noexcept { return 6 + text.size(); }
  std::uint8_t* write(std::uint8_t* to) const noexcept {
    return copy_bytes(write16(write16(write16(to, kExtendedErrorOption), size() - 4), code), text_bytes(text));
  }
};

struct ReplyOptions {
  Transport transport = Transport::udp;
  std::uint16_t max_udp_bytes = kDefaultUdpBytes;  // Ours: advertised, and a cap on the client's.
  std::uint32_t rotation = 0;                      // Random bits that choose the first address. 0 keeps the order.
  std::optional<std::uint8_t> scope;               // If set, the client's subnet option comes back with this scope.
  bool stale = false;                              // Expired records get kStaleTtl, and the reply says so.
  std::optional<ExtendedError> error;              // One of our own, after the answer's.
};

// Writes the reply that is right for this client: its ID and spelling, TTLs counted down to `now`, EDNS, DO and AD, and
// TC if it does not fit in what the client or `out` takes. Returns its size; 0 if the answer is malformed, or `out` is
// smaller than kClassicUdpBytes. Bytes of `out` past the reply may be overwritten. Never allocates.
[[nodiscard]] std::size_t write_reply(const Query& query, const Answer& answer, Time now, const ReplyOptions& options,
                                      MutableBytes out) noexcept;

// A reply with no records, for any Query that parse_query() gave an rcode for.
[[nodiscard]] std::size_t write_error(const Query& query, Rcode rcode, const ReplyOptions& options,
                                      MutableBytes out) noexcept;

// An answer as the whole response that would store it again, with CD, DO, subnet and errors as it has them. The tag has
// no place in a message. `out` has room for kMaxMessageBytes. Returns the size; 0 if the answer is malformed.
[[nodiscard]] std::size_t write_stored_response(const KeyParts& key, const Answer& answer, Time now,
                                                MutableBytes out) noexcept;

}  // namespace larder::dns
