// The rules of client subnets (RFC 7871): which clients an answer is stored for, and which stored answers serve a
// client.
#pragma once

#include "client/lib/answers/lookup.hpp"
#include "client/lib/answers/scope_list.hpp"

namespace larder::dns {

// Returns the networks that are not routed on the Internet.
[[nodiscard]] std::span<const Subnet> non_public_networks() noexcept;
[[nodiscard]] std::span<const Subnet> loopback_networks() noexcept;

[[nodiscard]] inline bool uses_subnet(const Settings& settings, const std::optional<Subnet>& source) noexcept {
  return settings.subnets && source && source->length != 0;
}

// Returns the subnet that goes upstream for a client (RFC 7871 section 7.1). That is the query's own, or else that of
// `client_ip`, and none if it is not public (section 11.3). `client_ip` has 4 or 16 bytes, or none.
[[nodiscard]] std::optional<Subnet> upstream_subnet(const Settings& settings, const Query& query,
                                                    Bytes client_ip) noexcept;

// Returns the scope for a reply whose answer has `scope`. The answer to a subnet that was kept from the upstream gets
// that subnet's length, so that a cache further down does not give it to public subnets.
[[nodiscard]] std::uint8_t reply_scope(const Query& query, std::uint8_t scope) noexcept;

// Returns what an upstream's rcode says of the subnet that it was sent.
[[nodiscard]] SubnetFallback subnet_fallback_for(Rcode rcode) noexcept;

// Returns why the question must be asked again without its subnet, or `none` if the response will do. A response that
// lacks the option is never used, since a forged one would match the open query of any subnet (RFC 7871 section 11.2).
[[nodiscard]] SubnetFallback subnet_fallback_for(const Subnet& sent, const Encoded& encoded) noexcept;

// Calls `visitor(variant)` for each variant of `base` that may serve a client at `source`, from the narrowest to the
// widest (RFC 7871 section 7.3.2). It skips subnets that are not among the candidates, and stops when the visitor
// returns true.
template <typename Visitor>
bool for_each_variant(const Settings& settings, const Variant& base, const std::optional<Subnet>& source,
                      const ScopeList::Candidates& candidates, const Visitor& visitor) {
  const auto visit = [&](SubnetScope scope, const Subnet& subnet = {}) { return visitor(base.with(scope, subnet)); };
  if (!uses_subnet(settings, source)) {
    return visit(SubnetScope::no_subnet) || (settings.subnets && visit(SubnetScope::everyone));
  }
  if (candidates.exact && visit(SubnetScope::exact_subnet, *source)) return true;
  for (unsigned length = source->length; length > 0; --length) {
    if (candidates.lengths[length] && visit(SubnetScope::subnet, source->cut_to(length))) return true;
  }
  return visit(SubnetScope::everyone);
}

// Returns the variant under which to store a response that has this scope length (RFC 7871 section 7.3.1).
[[nodiscard]] inline Variant variant_for(const Settings& settings, const Ticket& ticket, std::uint8_t scope) noexcept {
  Variant variant{.checking_disabled = ticket.checking_disabled, .tag = settings.tag, .without_do = ticket.without_do};
  if (ticket.fallback == SubnetFallback::unsupported) variant.subnet_scope = SubnetScope::everyone;
  if (!ticket.subnet || ticket.subnet->length == 0) return variant;
  const Subnet& source = *ticket.subnet;
  if (ticket.fallback == SubnetFallback::refused) scope = source.length;
  const unsigned longest = source.family == Subnet::Family::ipv4 ? settings.max_ipv4_length : settings.max_ipv6_length;
  variant.subnet_scope = scope == 0                                         ? SubnetScope::everyone
                         : scope > source.length && source.length < longest ? SubnetScope::exact_subnet
                                                                            : SubnetScope::subnet;
  if (scope != 0) variant.subnet = source.cut_to(scope);
  return variant;
}

// Returns whether a response is for another subnet than the ticket's (RFC 7871 section 7.3). A subnet that was never
// sent is harmless only if the answer does not depend on it.
[[nodiscard]] inline bool is_for_another_subnet(const Ticket& ticket, const Encoded& encoded) noexcept {
  const bool was_sent = ticket.subnet && ticket.fallback == SubnetFallback::none;
  return encoded.query.subnet && (was_sent ? encoded.query.subnet != ticket.subnet : encoded.scope != 0);
}

// Returns whether `a` serves clients that `b` does not, given that both serve one and the same client.
[[nodiscard]] inline bool is_wider(const Variant& a, const Variant& b) noexcept {
  return a.subnet_scope != SubnetScope::exact_subnet && a.subnet_scope != SubnetScope::no_subnet &&
         a.subnet.length <= b.subnet.length;
}

}  // namespace larder::dns
