#pragma once

#include <memory>
#include <string_view>

#include "client/lib/dns/answer.hpp"
#include "client/lib/dns/query.hpp"

namespace larder::dns {

// RFC 8767 section 4 suggests this cap, which also keeps every time within an entry's bits.
inline constexpr Seconds kMaxTtl = 7 * 24 * 3600;
inline constexpr Seconds kMaxStaleSeconds = 30 * 24 * 3600;

struct Policy {
  Seconds min_ttl = 0;  // A TTL of 0 is never raised: it means "do not keep".
  Seconds max_ttl = kMaxTtl;
  Seconds max_negative_ttl = kMaxTtl;
  Seconds stale_seconds = 0;
  bool keep_unrelated = false;  // For a resolver's private answers, which it checks itself.
};

enum class Cacheability : std::uint8_t {
  cacheable,
  // These have an answer to relay, but not to keep.
  zero_ttl,
  no_soa,    // A denial or an unfinished alias chain, with no SOA to say for how long.
  referral,  // From a server that does not recurse.
  failure,   // An rcode other than NOERROR and NXDOMAIN.
  // These have none.
  truncated,
  malformed,
  unsupported,  // Not a response to a standard query for data of class IN.
  too_large,    // With its names expanded, it would not fit in a message.
};

// A few words, for messages.
[[nodiscard]] std::string_view describe(Cacheability cacheability) noexcept;

// Its views are good until the encoder's next call.
struct Encoded {
  Cacheability cacheability = Cacheability::malformed;
  Query query;  // As the response echoes it: question, CD, DO and the subnet that was sent.
  std::uint8_t scope = 0;
  Bytes value;
  Time discard_at = 0;

  [[nodiscard]] bool has_answer() const noexcept { return cacheability <= Cacheability::failure; }
  // Whether it is news about the name, which ends what was cached.
  [[nodiscard]] bool supersedes() const noexcept { return cacheability <= Cacheability::no_soa; }
  [[nodiscard]] Answer answer() const noexcept { return Answer::parse(value, discard_at).value_or(Answer{}); }
};

// Turns responses into answers: checks every byte, keeps the records that belong to the question, groups and orders
// them, and settles their TTLs. It reuses its scratch space, so it allocates only for a response larger than any
// before.
class Encoder {
 public:
  Encoder();
  Encoder(Encoder&& other) noexcept;
  Encoder& operator=(Encoder&& other) noexcept;
  ~Encoder();

  // `asked` is what the query asked for; a response that echoes DO has shown that it asked for everything.
  [[nodiscard]] const Encoded& encode(Bytes response, DnssecLevel asked, const Policy& policy, Time received_at);

 private:
  struct Scratch;
  std::unique_ptr<Scratch> scratch_;
};

}  // namespace larder::dns
