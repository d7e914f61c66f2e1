// Parses a cluster's slot map and its redirections, which say which node owns each hash slot.
//
// A node's *endpoint* is what the cluster calls it in CLUSTER SLOTS and in redirections. By the setting
// cluster-preferred-endpoint-type, that is an IP address, a host name, "?" for a missing host name, or nothing. No name
// is ever looked up: CLUSTER SLOTS gives the IP address too, in each node's metadata.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arena/support/daemon/address.hpp"
#include "client/common/valkey/resp.hpp"

namespace larder::valkey {

using Slot = std::uint16_t;
inline constexpr std::size_t kSlotCount = 16384;

// A parsed error of the form "MOVED 3999 ENDPOINT:PORT" or "ASK 3999 ENDPOINT:PORT".
struct Redirection {
  bool is_moved = false;
  std::string endpoint;
  std::string port;

  // Returns nothing if the reply is not a redirection.
  [[nodiscard]] static std::optional<Redirection> parse(const Reply& reply);
  // Returns nothing unless the endpoint is an IP address.
  [[nodiscard]] std::optional<program::Address> address() const;
};

struct SlotMap {
  static constexpr std::size_t kMaxNodes = 1000;

  struct Range {
    Slot first = 0;
    Slot last = 0;
    program::Address primary;
  };
  struct NamedNode {
    std::string endpoint;
    program::Address address;
  };

  std::vector<Range> ranges;
  std::vector<NamedNode> nodes;  // Each node appears once, including replicas.
  bool lacks_addresses = false;  // Some node was left out, since the reply has no IP address for it.

  // Reads the reply to CLUSTER SLOTS that the node at `from` gave.
  [[nodiscard]] static SlotMap parse(const Reply& reply, const program::Address& from);

  // Returns the nodes that a redirection from the node at `from` may mean. There are several if primaries have the same
  // port and no host names, and none if it names a host that is not on the map.
  [[nodiscard]] std::vector<program::Address> targets_of(const Redirection& redirection,
                                                         const program::Address& from) const;
};

}  // namespace larder::valkey
