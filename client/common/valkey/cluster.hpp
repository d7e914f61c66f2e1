#pragma once

#include <map>

#include "client/common/valkey/node.hpp"
#include "client/common/valkey/slot_map.hpp"

namespace larder::fleet {

// By Valkey Cluster's rule: a CRC of the key, or of its {tag} if it has one.
[[nodiscard]] Slot slot_of(std::string_view key) noexcept;

// Sends each command to the primary that has its slot. A lone server is a cluster in which one node has them all.
//
// It asks for the map of slots at first, after a MOVED, and for as long as a primary is down, which is how it follows
// a failover. Nothing here blocks.
class Cluster {
 public:
  // Called when a node's breaker opens or closes, or its trouble changes.
  using Observer = std::function<void(const Node&, bool was_up)>;

  Cluster(program::EventLoop& loop, const ValkeyConfig& config, Milliseconds timeout, Observer observer = nullptr);

  // Whether send() would send anything for this slot.
  [[nodiscard]] bool serves(Slot slot) const noexcept { return owners_[slot] != nullptr && owners_[slot]->up(); }
  // Only for a slot that is served. Follows MOVED and ASK, each with a deadline of its own.
  void send(Slot slot, const Command& command, Node::Callback callback);

  // Whether it has a map, and every primary on that is up.
  [[nodiscard]] bool healthy() const noexcept;
  // False for the first moments, until it is healthy or knows of a reason why not.
  [[nodiscard]] bool is_ready() const noexcept;
  // Why a slot is not served.
  [[nodiscard]] std::string last_error(Slot slot) const;
  // One slot of each primary, for commands that all must get.
  [[nodiscard]] std::vector<Slot> slot_of_each_primary() const;
  // Every node on the latest map, replicas too. None for a lone server.
  [[nodiscard]] const std::vector<Address>& contacts() const noexcept { return contacts_; }

 private:
  struct Member {
    std::unique_ptr<Node> node;
    bool is_primary = false;
    Clock::time_point needed_at;
  };

  Node& node_at(const Address& address);
  void send_to(Node& node, Slot slot, const std::string& command, Node::Callback callback, unsigned redirects_left);
  [[nodiscard]] std::vector<Node*> redirect(const Node& from, Slot slot, const Redirection& redirection);
  void on_timer();
  void ask_for_map(Node& node);
  void take_map(const Node& from, const Reply& reply);
  void mark_primaries();

  program::EventLoop& loop_;
  const ValkeyConfig& config_;
  const Milliseconds timeout_;
  Observer observer_;
  std::map<std::string, Member> members_;  // By address.
  std::vector<Node*> owners_;              // By slot; null where nobody is known to have it.
  std::vector<Address> contacts_;          // Whom to ask for a map when no member is up.
  SlotMap map_;                            // The latest, which tells what the endpoint in a redirection means.
  std::vector<std::function<void()>> awaiting_map_;  // Each is called when the request for a map ends, however it ends.
  bool map_is_stale_ = true;
  bool asking_ = false;
  std::string map_error_;
  FastRandom random_;
  program::Timer timer_;
};

}  // namespace larder::fleet
