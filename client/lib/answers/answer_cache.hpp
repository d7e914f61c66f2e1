#pragma once

#include <map>
#include <string>

#include "client/lib/cache/handle.hpp"
#include "client/lib/dns/encoder.hpp"
#include "client/lib/dns/key.hpp"
#include "client/lib/dns/plain_reply.hpp"

namespace larder::dns {

struct Settings {
  std::string tag;  // Handles see each other's answers only if their tags are equal.
  Policy policy;
  std::uint16_t max_udp_bytes = kDefaultUdpBytes;

  // Client subnets. With them off, a query's subnet is ignored.
  bool subnets = false;
  std::uint8_t max_ipv4_length = 24;  // The longest subnets that go upstream.
  std::uint8_t max_ipv6_length = 56;
  std::uint16_t max_subnets = 100;  // For one name and type.
};

// One query on its way through answer().
struct Lookup {
  Query query;
  Transport transport = Transport::udp;
  std::optional<Subnet> subnet;  // What would go upstream for this client, already cut; /0 is as good as none.
  MutableBytes out;              // At least kClassicUdpBytes.

  std::size_t reply_bytes = 0;  // 0 for a miss.
  bool has_stale = false;       // After a miss: answer_stale() would have a reply.
  // After a hit, for deciding on a refresh.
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

// What store() needs to know of the miss.
struct Ticket {
  arena::Epoch epoch = 0;
  bool checking_disabled = false;
  DnssecLevel asked = DnssecLevel::records;  // The client's own; raise it if the upstream query asks for more.
  std::optional<Subnet> subnet;              // The one that goes upstream.
  SubnetFallback fallback = SubnetFallback::none;
  bool second_hand = false;  // The response is from another host's cache, so no floor may raise its TTLs again.
};

struct Stored {
  const Encoded& encoded;
  bool queued = false;  // False if it is not cacheable, or the ring or the name's share of subnets is full.
  Variant variant;      // Where it belongs, if it has an entry.
};

// The cache in terms of DNS messages. The resolver, the CLI and the C API all go through it. One for each thread.
class AnswerCache {
 public:
  // Throws if a setting is out of range. The arena and the server may come and go.
  AnswerCache(const arena::CacheDir& directory, Settings settings);

  // Writes a hit's reply. A hit takes no lock, makes no system call and allocates nothing. Even a miss writes to `out`.
  void answer(Lookup& lookup) noexcept { answer_alone(lookup, nullptr); }
  // The same, several times faster for each when the arena is larger than the CPU's caches.
  void answer(std::span<Lookup> lookups, Time now) noexcept;
  // For when the upstream has failed: like answer(), but an expired entry within the policy's stale time serves too.
  // Counts neither a hit nor a miss.
  void answer_stale(Lookup& lookup, Time now) noexcept;

  [[nodiscard]] Ticket ticket(const Query& query, const std::optional<Subnet>& subnet = std::nullopt) noexcept;

  // Decides what of the response may be cached and for how long, and queues it. An answer that may not be kept ends the
  // entry that it supersedes; a failure ends nothing. A response for another subnet than the ticket's is malformed.
  Stored store(const Ticket& ticket, Bytes response, Time received_at);
  // With no ticket: CD, DO and the subnet are as the response echoes them, and AD is taken at its word.
  Stored store(Bytes response, Time received_at);

  // Both throw if a setting is out of range, and then change nothing.
  void configure(Settings settings);
  void set_tag(std::string_view tag);
  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }
  [[nodiscard]] cache::Handle& handle() noexcept { return handle_; }

 private:
  enum class Staleness : bool { refuse, accept };

  // A scope list that is still in the ring, so that the arena does not show it yet.
  struct QueuedList {
    std::string value;
    Time discard_at = 0;
  };

  [[gnu::noinline]] void answer_alone(Lookup& lookup, const Time* given_time) noexcept;
  [[nodiscard]] arena::LookupPrefetcher begin(Lookup& lookup) noexcept;
  [[nodiscard]] PlainReply start_reply(const Lookup& lookup) const noexcept;
  void finish(Lookup& lookup, const arena::LookupPrefetcher& prefetcher, const PlainReply& reply, Time now) noexcept;
  [[gnu::noinline]] bool search(Lookup& lookup, Time now, Staleness staleness) noexcept;
  bool serve_plain(Lookup& lookup, const arena::Entry& entry, const PlainReply& reply, Time now) noexcept;
  [[gnu::noinline]] bool serve(Lookup& lookup, const arena::Entry& entry, std::uint8_t scope, Time now,
                               Staleness staleness) noexcept;
  Stored place(const Ticket& ticket, const Encoded& encoded, Time now);
  [[nodiscard]] Variant variant_for(const Ticket& ticket, std::uint8_t scope) const noexcept;
  bool list_scope(const Encoded& encoded, const Variant& variant, arena::Epoch epoch, Time now);
  void erase_superseded(const Ticket& ticket, const Stored& stored, Time now);
  template <typename Visitor>
  bool for_each_variant(const Query& query, const std::optional<Subnet>& source, Time now, const Visitor& visitor);
  [[nodiscard]] bool uses_subnet(const std::optional<Subnet>& subnet) const noexcept {
    return settings_.subnets && subnet && subnet->length != 0;
  }

  Settings settings_;
  cache::Handle handle_;
  Encoder encoder_;
  FastRandom random_;
  std::array<arena::LookupPrefetcher, arena::kMaxPrefetchBatch> prefetchers_;
  std::map<std::string, QueuedList> queued_lists_;  // By key.
};

}  // namespace larder::dns
