#include "client/lib/answers/upstream_query.hpp"

#include <set>

#include "arena/support/base/hash.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::dns {

Query upstream_query(const Settings& settings, Query query, const std::optional<Subnet>& subnet) noexcept {
  query.dnssec_ok = !settings.variant_of(query).without_do;
  // Without DO, it takes AD to learn whether the upstream has validated the answer (RFC 6840 section 5.7).
  query.flags =
      flag::kRecursionDesired | (query.flags & flag::kCheckingDisabled) | (query.dnssec_ok ? 0 : flag::kAuthenticData);
  query.has_edns = true;
  query.udp_bytes = kDefaultUdpBytes;
  query.subnet = subnet;
  return query;
}

MissKey::MissKey(const Settings& settings, const Query& query, const std::optional<Subnet>& subnet, arena::Epoch epoch,
                 std::uint64_t upstreams) noexcept {
  const SubnetScope scope = subnet ? SubnetScope::exact_subnet : SubnetScope::no_subnet;
  const Key key(query, settings.variant_of(query).with(scope, subnet.value_or(Subnet{})));
  std::uint8_t* to = copy_bytes(bytes_.data(), object_bytes(upstreams));
  size_ = copy_bytes(copy_bytes(to, object_bytes(epoch)), key.bytes()) - bytes_.data();
}

std::string canonical_upstreams(std::string_view text) {
  std::set<std::string> servers;
  while (!text.empty()) {
    std::string server(text.substr(0, text.find_first_of(", \t\r\n")));
    text.remove_prefix(std::min(server.size() + 1, text.size()));
    std::ranges::transform(server, server.begin(), lower);
    // In a bare IPv6 address, a final ":53" is no port.
    const bool has_port_53 =
        server.ends_with("]:53") || (server.ends_with(":53") && server.find('.') != std::string::npos);
    if (has_port_53) server.resize(server.size() - 3);
    if (server.starts_with('[') && server.ends_with(']')) server = server.substr(1, server.size() - 2);
    if (!server.empty()) servers.insert(std::move(server));
  }
  std::string joined;
  for (const std::string& server : servers) joined.append(joined.empty() ? "" : ", ").append(server);
  return joined;
}

std::uint64_t upstreams_id(std::string_view canonical) noexcept { return hash_bytes(text_bytes(canonical)); }

bool SubnetQueryLimit::try_open(const Query& query, Time now) {
  if (now - swept_at_ >= kForgetAfter) {
    std::erase_if(by_question_, [&](const auto& pair) { return now - pair.second.last_opened_at >= kForgetAfter; });
    swept_at_ = now;
  }
  Count& count = by_question_[hash_of(query)];
  if (count.open == kMaxOpen) return false;
  count = {count.open + 1, now};
  return true;
}

void SubnetQueryLimit::close(const Query& query) noexcept {
  const auto found = by_question_.find(hash_of(query));
  if (found != by_question_.end() && --found->second.open == 0) by_question_.erase(found);
}

std::uint64_t SubnetQueryLimit::hash_of(const Query& query) const noexcept {
  return hash_bytes(Key(query, {}).bytes(), seed_);
}

}  // namespace larder::dns
