// What goes into an AnswerCache and what comes out of it.
#pragma once

#include <string>

#include "arena/format.hpp"
#include "arena/index.hpp"
#include "client/lib/dns/encoder.hpp"
#include "client/lib/dns/key.hpp"

namespace larder::dns {

inline constexpr std::uint16_t kMaxPrefetchBudget = 1000;

struct Settings {
  std::string tag;  // Handles see each other's answers only if their tags are equal.
  // Policy::stale_seconds is how far this handle serves stale answers. It stores them for longer if another handle
  // asks.
  Policy policy;
  // This is where misses go, as canonical_upstreams() writes it. It is empty if the program has not said.
  std::string upstreams;
  std::uint16_t max_udp_bytes = kDefaultUdpBytes;
  // Renewals may add this many percent to the upstream queries. With 0, this handle takes on none.
  std::uint16_t prefetch_budget = 0;
  // If set, each client's own DO bit goes upstream, and the two kinds of answer are kept apart.
  bool passes_dnssec_ok = false;

  // This turns on client subnets (RFC 7871). Without it, a query's subnet is ignored.
  bool subnets = false;
  // A longer subnet is cut to these lengths before it goes upstream.
  std::uint8_t max_ipv4_length = 24;
  std::uint8_t max_ipv6_length = 56;
  // One name and type may have answers for this many subnets.
  std::uint16_t max_subnets = 100;

  // Returns the variant that answers a query, apart from any subnet.
  [[nodiscard]] Variant variant_of(const Query& query) const noexcept {
    return {
        .checking_disabled = query.checking_disabled(), .tag = tag, .without_do = passes_dnssec_ok && !query.dnssec_ok};
  }
};

// One query on its way through AnswerCache::answer().
struct Lookup {
  // The caller sets these.
  Query query;
  Transport transport = Transport::udp;
  std::optional<Subnet> subnet;  // This is the subnet that would go upstream for the client. A /0 counts as none.
  MutableBytes out;              // The reply goes here. It must have at least kClassicUdpBytes.
  bool out_holds_query = false;  // If so, a miss leaves `out` as it was.
  bool accepts_stale = false;    // If so, an answer that expired within the policy's stale time is a hit.
  std::uint8_t least_scope = 0;  // The reply's subnet option gets at least this scope.

  // The cache sets these.
  std::size_t reply_bytes = 0;  // This is 0 after a miss.
  bool has_stale = false;       // After a miss, this tells whether answer_stale() would have a reply.
  // After a hit, these describe the answer that served.
  Time expires_at = 0;
  Seconds ttl = 0;
  arena::Heat heat = 0;
  Key key;
  arena::KeyHash hash{};
};

// Why an answer that is wanted for a subnet was fetched without one.
enum class SubnetFallback : std::uint8_t {
  none,
  unsupported,  // The upstream does not use subnets for this name, so the answer serves every client.
  refused,      // The upstream refused this subnet, so the answer says nothing of other subnets.
};

// What AnswerCache::store() needs to know about the miss that a response is for.
struct Ticket {
  arena::Epoch epoch = 0;  // The server refuses the insert if a purge has covered the name since this epoch.
  bool checking_disabled = false;
  // This starts as what the client asked for. Raise it if the upstream query asks for more.
  DnssecLevel asked = DnssecLevel::records;
  std::optional<Subnet> subnet;  // This is the subnet that goes upstream.
  SubnetFallback fallback = SubnetFallback::none;
  bool second_hand = false;  // The response is from another host's cache, so `min_ttl` must not raise its TTLs again.
  bool without_do = false;   // The answer is stored as Variant::without_do.
};

// What became of a response that was given to AnswerCache::store().
struct Stored {
  const Encoded& encoded;
  bool queued = false;  // This is false if it is not cacheable, the ring is full, or the name has too many subnets.
  Variant variant;      // This says which clients the answer is for.
};

}  // namespace larder::dns
