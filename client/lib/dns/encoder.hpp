#pragma once

#include <memory>
#include <string_view>

#include "client/lib/dns/answer.hpp"
#include "client/lib/dns/query.hpp"

namespace larder::dns {

// RFC 8767 section 4 suggests this cap. It also keeps every time small enough for an entry's header.
inline constexpr Seconds kMaxTtl = 7 * 24 * 3600;
inline constexpr Seconds kMaxStaleSeconds = 30 * 24 * 3600;

struct Policy {
  Seconds min_ttl = 0;  // A TTL of 0 is never raised: it means "do not keep".
  Seconds max_ttl = kMaxTtl;
  Seconds max_negative_ttl = kMaxTtl;
  Seconds stale_seconds = 0;
  // This keeps records that do not belong to the question, for a resolver that checks them itself.
  bool keep_unrelated = false;
};

enum class Cacheability : std::uint8_t {
  cacheable,
  // The next four have an answer that may be relayed to the client, but not cached.
  zero_ttl,
  no_soa,    // It is a denial or an unfinished alias chain, with no SOA to say how long it holds.
  referral,  // It comes from a server that does not recurse.
  failure,   // Its rcode is neither NOERROR nor NXDOMAIN.
  // The rest have no answer at all.
  truncated,
  malformed,
  unsupported,  // It is not a response to a standard query for data of class IN.
  too_large,    // With its names expanded, it would not fit in a message.
};

// Returns a few words for use in a message.
[[nodiscard]] std::string_view describe(Cacheability cacheability) noexcept;

// What the encoder made of a response. Its views are valid until the encoder's next call.
struct Encoded {
  Cacheability cacheability = Cacheability::malformed;
  Query query;  // This has what the response echoes: the question, CD, DO and the subnet that was sent.
  std::uint8_t scope = 0;
  Bytes value;
  Time discard_at = 0;

  [[nodiscard]] bool has_answer() const noexcept { return cacheability <= Cacheability::failure; }
  // Returns whether the response says something new about the name, so that what was cached for it must go.
  [[nodiscard]] bool supersedes() const noexcept { return cacheability <= Cacheability::no_soa; }
  // Returns whether the upstream failed to answer. YXDOMAIN is an answer, though not one to cache.
  [[nodiscard]] bool is_failure() const noexcept {
    return cacheability == Cacheability::failure && answer().rcode != Rcode::yxdomain;
  }
  [[nodiscard]] Answer answer() const noexcept { return Answer::parse(value, discard_at).value_or(Answer{}); }
};

// Turns responses into answers. It checks every byte, keeps the records that belong to the question, groups and orders
// them, and clamps their TTLs. It reuses its scratch space, so it allocates only for a response larger than any before.
class Encoder {
 public:
  Encoder();
  Encoder(Encoder&& other) noexcept;
  Encoder& operator=(Encoder&& other) noexcept;
  ~Encoder();

  // `asked` is what the upstream query asked for. A response that echoes DO counts as DnssecLevel::dnssec in any case.
  [[nodiscard]] const Encoded& encode(Bytes response, DnssecLevel asked, const Policy& policy, Time received_at);

 private:
  struct Scratch;
  std::unique_ptr<Scratch> scratch_;
};

}  // namespace larder::dns
