#include "client/lib/answers/scope_list.hpp"

#include <algorithm>

namespace larder::dns {
namespace {

// Calls `visitor(scope, subnet, seconds before the list's end)` for each member, and stops at anything malformed.
template <typename Visitor>
void for_each_member(Bytes value, const Visitor& visitor) {
  while (!value.empty()) {
    const auto subnet_scope = static_cast<SubnetScope>(value[0]);
    value = value.subspan(1);
    const std::optional<Subnet> subnet = Subnet::take(value);
    if (!subnet || value.size() < 4 ||
        (subnet_scope != SubnetScope::subnet && subnet_scope != SubnetScope::exact_subnet))
      return;
    visitor(subnet_scope, *subnet, read32(value.data()));
    value = value.subspan(4);
  }
}

auto is_for_same_clients(const ScopeList::Member& member) noexcept {
  return [&](const ScopeList::Member& other) {
    return other.subnet_scope == member.subnet_scope && other.subnet == member.subnet;
  };
}

}  // namespace

ScopeList::Candidates ScopeList::candidates(Bytes value, const Subnet& source) noexcept {
  Candidates found;
  for_each_member(value, [&](SubnetScope subnet_scope, const Subnet& subnet, Seconds) {
    if (subnet.family != source.family || subnet.length > source.length) return;
    if (subnet_scope == SubnetScope::subnet) found.lengths[subnet.length] = true;
    if (subnet_scope == SubnetScope::exact_subnet && subnet.length == source.length) found.exact = true;
  });
  return found;
}

void ScopeList::merge(Bytes value, Time discard_at, Time oldest) {
  for_each_member(value, [&](SubnetScope subnet_scope, const Subnet& subnet, Seconds early) {
    const Member member{subnet_scope, subnet, discard_at - std::min(early, discard_at)};
    if (member.expires_at >= oldest) put(member);
  });
}

void ScopeList::put(const Member& member) {
  const auto found = std::ranges::find_if(members_, is_for_same_clients(member));
  if (found == members_.end()) {
    members_.push_back(member);
  } else {
    found->expires_at = std::max(found->expires_at, member.expires_at);
  }
}

bool ScopeList::contains(const Member& member) const noexcept {
  return std::ranges::any_of(members_, is_for_same_clients(member));
}

std::optional<ScopeList::Member> ScopeList::take_expired(Time now) {
  const auto oldest = std::ranges::min_element(members_, {}, &Member::expires_at);
  if (oldest == members_.end() || oldest->expires_at > now) return std::nullopt;
  const Member member = *oldest;
  members_.erase(oldest);
  return member;
}

Time ScopeList::last_expiry() const noexcept {
  return members_.empty() ? 0 : std::ranges::max(members_, {}, &Member::expires_at).expires_at;
}

std::string ScopeList::encode(Time discard_at) const {
  std::string value;
  for (const Member& member : members_) {
    std::array<std::uint8_t, 1 + Subnet::kMaxBytes + 4> bytes{static_cast<std::uint8_t>(member.subnet_scope)};
    const std::uint8_t* end = write32(member.subnet.write(&bytes[1]), discard_at - member.expires_at);
    value += as_text({bytes.data(), end});
  }
  return value;
}

}  // namespace larder::dns
