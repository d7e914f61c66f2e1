#pragma once

#include <map>

#include "client/common/valkey/node.hpp"
#include "client/common/valkey/slot_map.hpp"

namespace larder::valkey {

// Returns the key's hash slot, which Valkey Cluster defines as a CRC of the key, or of its {tag} if it has one.
[[nodiscard]] Slot slot_of(std::string_view key) noexcept;

// Sends each command to the primary that owns its slot. A standalone server is treated as a cluster whose one node owns
// every slot.
//
// It requests the slot map at the start, after a MOVED redirection, and repeatedly while a primary is down, so it
// follows a failover. No call blocks.
class Cluster {
 public:
  // This is called when a node goes up or down, or its last_error() changes.
  using Observer = std::function<void(const Node&, bool was_up)>;

  Cluster(program::EventLoop& loop, const Config& config, Milliseconds timeout, Observer observer = nullptr);

  // Returns whether the slot's primary is known and up.
  [[nodiscard]] bool serves(Slot slot) const noexcept { return owners_[slot] != nullptr && owners_[slot]->up(); }
  // Sends the command, and follows MOVED and ASK redirections, each with a new timeout. Requires serves(slot).
  void send(Slot slot, const Command& command, Node::Callback callback);

  // Returns whether there is a slot map and every primary on it is up.
  [[nodiscard]] bool healthy() const noexcept;
  // Returns false while the first connections are being made, until the cluster is healthy or an error is known.
  [[nodiscard]] bool is_ready() const noexcept;
  // Returns a message that says why the slot is not served.
  [[nodiscard]] std::string last_error(Slot slot) const;
  // Returns one slot of each primary, for sending a command to all of them.
  [[nodiscard]] std::vector<Slot> slot_of_each_primary() const;
  // Returns every node on the latest map, including replicas. The list is empty for a standalone server.
  [[nodiscard]] const std::vector<Address>& known_nodes() const noexcept { return known_nodes_; }

 private:
  struct Member {
    std::unique_ptr<Node> node;
    bool is_primary = false;
    Clock::time_point last_used_at;
  };

  Node& node_at(const Address& address);
  void send_to(Node& node, Slot slot, const std::string& command, Node::Callback callback, unsigned redirects_left);
  [[nodiscard]] std::vector<Node*> redirect(const Node& from, Slot slot, const Redirection& redirection);
  void on_timer();
  void request_map(Node& node);
  void on_map_reply(const Node& from, const Reply& reply);
  void mark_primaries();

  program::EventLoop& loop_;
  const Config& config_;
  const Milliseconds timeout_;
  Observer observer_;
  std::map<std::string, Member> members_;            // The key is the node's address.
  std::vector<Node*> owners_;                        // This has each slot's primary, or null if that is unknown.
  std::vector<Address> known_nodes_;                 // These are asked for a map when no member is up.
  SlotMap map_;                                      // The latest map tells which node a redirection means.
  std::vector<std::function<void()>> awaiting_map_;  // These run when the request for a map succeeds or fails.
  bool map_is_stale_ = true;
  bool map_requested_ = false;
  std::string map_error_;
  FastRandom random_;
  program::Timer timer_;
};

}  // namespace larder::valkey
