#include "client/lib/answers/subnet_rules.hpp"

namespace larder::dns {
namespace {

using enum Subnet::Family;

// These are the two loopback ranges, and then the private, shared and link-local ones.
constexpr std::array kNonPublic = {
    Subnet{ipv4, 8, {127}},        Subnet{ipv6, 128, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}},
    Subnet{ipv4, 8, {10}},         Subnet{ipv4, 12, {172, 16}},
    Subnet{ipv4, 16, {192, 168}},  Subnet{ipv4, 10, {100, 64}},
    Subnet{ipv4, 16, {169, 254}},  Subnet{ipv6, 7, {0xfc}},
    Subnet{ipv6, 10, {0xfe, 0x80}}};
// No client on the Internet has these either. They are reserved or multicast, and ::/8 has the IPv4-mapped addresses.
constexpr std::array kReserved = {Subnet{ipv4, 8, {0}}, Subnet{ipv4, 3, {224}}, Subnet{ipv6, 8, {0}},
                                  Subnet{ipv6, 8, {0xff}}};

bool is_routable(const Subnet& subnet) noexcept {
  const auto holds_it = [&](const Subnet& network) { return network.contains(subnet); };
  return std::ranges::none_of(kNonPublic, holds_it) && std::ranges::none_of(kReserved, holds_it);
}

}  // namespace

std::span<const Subnet> non_public_networks() noexcept { return kNonPublic; }
std::span<const Subnet> loopback_networks() noexcept { return std::span(kNonPublic).first(2); }

// A client's /0 goes upstream as it is, so that no server adds our own address in its place.
std::optional<Subnet> upstream_subnet(const Settings& settings, const Query& query, Bytes client_ip) noexcept {
  if (!settings.subnets || (!query.subnet && client_ip.empty())) return std::nullopt;
  const Subnet whole = query.subnet ? *query.subnet : Subnet::of(client_ip, 128);
  if (!is_routable(whole)) return std::nullopt;
  return whole.cut_to(whole.family == ipv4 ? settings.max_ipv4_length : settings.max_ipv6_length);
}

std::uint8_t reply_scope(const Query& query, std::uint8_t scope) noexcept {
  return scope == 0 && query.subnet && !is_routable(*query.subnet) ? query.subnet->length : scope;
}

SubnetFallback subnet_fallback_for(Rcode rcode) noexcept {
  if (rcode == Rcode::refused) return SubnetFallback::refused;
  return rcode == Rcode::formerr || rcode == Rcode::notimp ? SubnetFallback::unsupported : SubnetFallback::none;
}

SubnetFallback subnet_fallback_for(const Subnet& sent, const Encoded& encoded) noexcept {
  if (!encoded.has_answer()) return SubnetFallback::none;
  if (const auto reason = subnet_fallback_for(encoded.answer().rcode); reason != SubnetFallback::none) return reason;
  const bool lacks_option = sent.length != 0 && !encoded.query.subnet;
  return lacks_option && !encoded.is_failure() ? SubnetFallback::unsupported : SubnetFallback::none;
}

}  // namespace larder::dns
