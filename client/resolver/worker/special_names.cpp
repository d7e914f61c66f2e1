#include "client/resolver/worker/special_names.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "client/resolver/local/lower_name.hpp"
#include "client/resolver/seeded_hash.hpp"

namespace larder::resolver {
namespace {

struct SpecialZone {
  // A private zone may be served on the local network, so it is answered here only in place of a public upstream.
  bool is_private = false;
  std::optional<std::vector<LocalRecord>> apex;   // These are the records of the zone's own name, if that exists.
  std::optional<std::vector<LocalRecord>> below;  // Likewise for every name below it.
};

class SpecialZones {
 public:
  SpecialZones() {
    const std::string localhost = dns::parse_name("localhost");
    const std::vector<LocalRecord> none;
    const std::vector<LocalRecord> loopback{{dns::Type::a, {127, 0, 0, 1}},
                                            {dns::Type::aaaa, std::string(15, '\0') + '\1'}};
    add("localhost", {.apex = loopback, .below = loopback});  // RFC 6761 section 6.3
    add("invalid", {});                                       // RFC 6761 section 6.4
    add("onion", {});                                         // RFC 7686 section 2
    add("resolver.arpa", {.apex = none, .below = none});      // RFC 9462 sections 4 and 6.4

    const SpecialZone empty{.is_private = true, .apex = {{local_soa(), {dns::Type::ns, localhost}}}};
    add("home.arpa", empty);  // RFC 8375 section 4
    // The reverse zones are those of RFC 6303 section 4 and RFC 7793.
    for (const char* network :
         {"0", "10", "127", "254.169", "168.192", "2.0.192", "100.51.198", "113.0.203", "255.255.255.255"}) {
      add(fmt::format("{}.in-addr.arpa", network), empty);
    }
    for (int byte = 16; byte < 32; ++byte) add(fmt::format("{}.172.in-addr.arpa", byte), empty);
    for (int byte = 64; byte < 128; ++byte) add(fmt::format("{}.100.in-addr.arpa", byte), empty);
    for (const char* network : {"d.f", "8.e.f", "9.e.f", "a.e.f", "b.e.f", "8.b.d.0.1.0.0.2"}) {
      add(fmt::format("{}.ip6.arpa", network), empty);
    }
    std::string zeros = "ip6.arpa";
    for (int digit = 1; digit < 32; ++digit) zeros.insert(0, "0.");
    add("0." + zeros, empty);
    const SpecialZone own_address{.is_private = true, .apex = {{{dns::Type::ptr, localhost}}}};
    add("1." + zeros, own_address);
    add("1.0.0.127.in-addr.arpa", own_address);
  }

  // Returns the longest zone that holds the name, and the size of the zone's own name. The zone is null if none does.
  [[nodiscard]] std::pair<const SpecialZone*, std::size_t> find(const dns::Query& query) const noexcept {
    const LowerName name(query.name());
    std::pair<const SpecialZone*, std::size_t> longest;
    for (std::size_t label = query.label_count; label-- > 0;) {
      const auto node = nodes_.find(name.view().substr(query.label_starts[label]));
      if (node == nodes_.end()) break;
      if (node->second) longest = {&*node->second, node->first.size()};
    }
    return longest;
  }

 private:
  void add(const std::string& text, const SpecialZone& zone) {
    const std::string name = dns::parse_name(text);
    for (Bytes above = text_bytes(name); above.size() > 1; above = parent_of(above)) {
      nodes_.try_emplace(std::string(as_text(above)));
    }
    nodes_[name] = zone;
  }

  // The names above the zones are here too, so that a search from the root stops at the first name that is not.
  std::unordered_map<std::string, std::optional<SpecialZone>, SeededHash, std::equal_to<>> nodes_;
};

const SpecialZones kSpecialZones;

}  // namespace

std::optional<LocalAnswer> find_special(const dns::Query& query, const Routes& routes) noexcept {
  const auto [zone, zone_bytes] = kSpecialZones.find(query);
  if (zone == nullptr) return std::nullopt;
  const bool is_apex = zone_bytes == query.name_bytes;
  // A validating client needs the parent's proof that the zone is unsigned or absent (RFC 8375 section 4).
  if (is_apex && query.type == dns::Type::ds && query.dnssec_ok) return std::nullopt;

  const Route* const route = routes.find(query);
  const bool is_forwarded = zone->is_private ? route == nullptr || route->zone.size() > 1 || !route->is_public
                                             : route != nullptr && route->zone.size() >= zone_bytes;
  if (is_forwarded) return std::nullopt;
  const auto& records = is_apex ? zone->apex : zone->below;
  if (!records) return LocalAnswer{.rcode = dns::Rcode::nxdomain, .zone_bytes = zone_bytes};
  return LocalAnswer{.records = *records, .zone_bytes = zone_bytes};
}

}  // namespace larder::resolver
