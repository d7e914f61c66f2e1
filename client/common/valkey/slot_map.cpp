#include "client/common/valkey/slot_map.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "arena/support/base/error.hpp"

namespace larder::valkey {
namespace {

using program::Address;

// Each element of the reply to CLUSTER SLOTS is [first slot, last slot, primary, replica...].
constexpr std::size_t kPrimaryIndex = 2;

// A cluster writes an IPv6 address without brackets, so they are added here.
std::optional<Address> parse_address(std::string_view ip, std::string_view port) {
  if (ip.empty()) return std::nullopt;
  try {
    return Address::parse(fmt::format("[{}]:{}", ip, port));
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Each node is [endpoint, port, ID, metadata].
const std::string& endpoint_of(const Reply& node) { return node[0].text; }
std::string port_of(const Reply& node) { return std::to_string(node[1].number); }
const Reply& ip_of(const Reply& node) { return node[3].field("ip"); }

// A cluster behind a proxy announces no endpoints, and expects clients to use the proxy's address with each node's
// port. That is taken to be the case if no node has the IP address that we reached, and no two nodes share a port.
bool is_behind_proxy(const Reply& reply, const Address& from) {
  const std::string reached_ip = from.ip_text();
  std::map<std::string, std::string> ip_by_port;
  for (const Reply& range : reply.items) {
    for (std::size_t i = kPrimaryIndex; i < range.items.size(); ++i) {
      const std::string& ip = ip_of(range[i]).text;
      if (ip == reached_ip || ip_by_port.try_emplace(port_of(range[i]), ip).first->second != ip) return false;
    }
  }
  return true;
}

std::optional<Address> address_of(const Reply& node, const Address& from, bool behind_proxy) {
  const std::string port = port_of(node);
  if (const std::optional<Address> address = parse_address(endpoint_of(node), port)) return address;
  const Reply& ip = ip_of(node);
  // A node that has met no other does not know its own IP address, and gives an empty one.
  const bool is_unknown_ip = ip.kind == Reply::Kind::text && ip.text.empty();
  const bool is_same_host = is_unknown_ip || (endpoint_of(node).empty() && (behind_proxy || ip.text.empty()));
  return parse_address(is_same_host ? from.ip_text() : ip.text, port);
}

}  // namespace

std::optional<Redirection> Redirection::parse(const Reply& reply) {
  const bool is_moved = reply.failed_with("MOVED ");
  if (!is_moved && !reply.failed_with("ASK ")) return std::nullopt;
  const std::string target = reply.text.substr(reply.text.rfind(' ') + 1);
  const std::size_t colon = target.rfind(':');
  if (colon == std::string::npos) return std::nullopt;
  return Redirection{is_moved, target.substr(0, colon), target.substr(colon + 1)};
}

std::optional<Address> Redirection::address() const { return parse_address(endpoint, port); }

SlotMap SlotMap::parse(const Reply& reply, const Address& from) {
  const bool behind_proxy = is_behind_proxy(reply, from);
  SlotMap map;
  for (const Reply& range : reply.items) {
    const std::int64_t first = range[0].number;
    const std::int64_t last = range[1].number;
    if (first < 0 || first > last || last >= static_cast<std::int64_t>(kSlotCount)) continue;
    for (std::size_t i = kPrimaryIndex; i < range.items.size() && map.nodes.size() < kMaxNodes; ++i) {
      const std::optional<Address> address = address_of(range[i], from, behind_proxy);
      if (!address) {
        map.lacks_addresses = true;
        continue;
      }
      if (i == kPrimaryIndex) map.ranges.push_back({static_cast<Slot>(first), static_cast<Slot>(last), *address});
      if (std::ranges::count(map.nodes, *address, &NamedNode::address) == 0) {
        map.nodes.push_back({endpoint_of(range[i]), *address});
      }
    }
  }
  return map;
}

std::vector<Address> SlotMap::targets_of(const Redirection& redirection, const Address& from) const {
  if (const std::optional<Address> address = redirection.address()) return {*address};
  std::vector<Address> targets;
  for (const NamedNode& node : nodes) {
    const bool matches =
        node.endpoint == redirection.endpoint && std::to_string(node.address.port()) == redirection.port;
    if (matches && node.address != from && std::ranges::count(ranges, node.address, &Range::primary) != 0) {
      targets.push_back(node.address);
    }
  }
  if (targets.empty() && redirection.endpoint.empty()) {
    // A node that has no slots yet is not on the map. With no endpoint, the protocol says to try the same host.
    const std::optional<Address> same_host = parse_address(from.ip_text(), redirection.port);
    if (same_host && *same_host != from) targets.push_back(*same_host);
  }
  return targets;
}

}  // namespace larder::valkey
