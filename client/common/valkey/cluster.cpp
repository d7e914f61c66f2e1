#include "client/common/valkey/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <cassert>
#include <set>

namespace larder::valkey {
namespace {

constexpr unsigned kMaxRedirects = 2;
constexpr std::size_t kMaxMembers = SlotMap::kMaxNodes;
constexpr Milliseconds kTimerInterval{250};
// This is longer than any command can take, so a node is never dropped while a caller waits for its reply.
constexpr Milliseconds kUnusedNodeTimeout = 5 * Settings::kMaxTimeout;

void send_asking(Node& node) {
  node.send(Command{"ASKING"}.wire(), [](const Reply&) {});
}

// Follows an ASK redirection that may mean any of these nodes. Only the node that imports the slot runs the command,
// and the others reply MOVED. The callback gets the first reply that is not an error, or else the last one.
void ask_each(const std::vector<Node*>& nodes, const std::string& command, const Node::Callback& callback) {
  const auto awaited = std::make_shared<std::size_t>(nodes.size());
  for (Node* node : nodes) {
    send_asking(*node);
    node->send(command, [awaited, callback](const Reply& reply) {
      if (*awaited == 0) return;
      *awaited = reply.failed() ? *awaited - 1 : 0;
      if (*awaited == 0) callback(reply);
    });
  }
}

}  // namespace

Slot slot_of(std::string_view key) noexcept {
  const std::size_t open = key.find('{');
  const std::size_t close = key.find('}', open);
  if (close != std::string_view::npos && close != open + 1) key = key.substr(open + 1, close - open - 1);
  return static_cast<Slot>(boost::crc<16, 0x1021, 0, 0, false, false>(key.data(), key.size()) % kSlotCount);
}

Cluster::Cluster(program::EventLoop& loop, const Config& config, Milliseconds timeout, Observer observer)
    : loop_(loop),
      config_(config),
      timeout_(timeout),
      observer_(std::move(observer)),
      owners_(kSlotCount),
      timer_(loop, [this] { on_timer(); }) {
  on_timer();
}

Node& Cluster::node_at(const Address& address) {
  Member& member = members_[address.text()];
  member.last_used_at = Clock::now();
  if (!member.node) {
    member.node = std::make_unique<Node>(loop_, config_, address, timeout_, [this](const Node& node, bool was_up) {
      if (!node.up()) map_is_stale_ = true;
      if (node.up() && map_is_stale_) timer_.start({});
      if (observer_) observer_(node, was_up);
    });
  }
  return *member.node;
}

void Cluster::send(Slot slot, const Command& command, Node::Callback callback) {
  assert(serves(slot));
  send_to(*owners_[slot], slot, command.wire(), std::move(callback), kMaxRedirects);
}

void Cluster::send_to(Node& node, Slot slot, const std::string& command, Node::Callback callback,
                      unsigned redirects_left) {
  node.send(command, [=, this, &node, callback = std::move(callback)](const Reply& reply) {
    const std::optional<Redirection> redirection = Redirection::parse(reply);
    if (reply.failed_with("CLUSTERDOWN") || (redirection && redirection->is_moved)) map_is_stale_ = true;
    if (!redirection || redirects_left == 0) return callback(reply);

    const auto resend = [=, this, is_ask = !redirection->is_moved](std::vector<Node*> targets) {
      std::erase_if(targets, [](const Node* target) { return target == nullptr || !target->up(); });
      if (targets.empty()) return callback(reply);
      if (targets.size() > 1) return ask_each(targets, command, callback);
      if (is_ask) send_asking(*targets.front());
      send_to(*targets.front(), slot, command, callback, redirects_left - 1);
    };
    if (!redirection->is_moved || redirection->address()) return resend(redirect(node, slot, *redirection));
    if (!node.up()) return callback(reply);
    // Only a new map tells where the slot has gone: the old one may lack the node, or have many with its endpoint.
    awaiting_map_.emplace_back([=, this] { resend({owners_[slot]}); });
    if (!map_requested_) request_map(node);
  });
}

// Returns the nodes that a redirection may mean, and records the slot's new owner after a MOVED. Requires that a MOVED
// has an IP address.
std::vector<Node*> Cluster::redirect(const Node& from, Slot slot, const Redirection& redirection) {
  std::vector<Node*> targets;
  for (const Address& address : map_.targets_of(redirection, from.address())) {
    if (members_.size() >= kMaxMembers) break;
    targets.push_back(&node_at(address));
    if (redirection.is_moved) {
      owners_[slot] = targets.back();
      members_[address.text()].is_primary = true;
    }
  }
  return targets;
}

void Cluster::on_timer() {
  timer_.start(kTimerInterval);
  const Clock::time_point now = Clock::now();
  std::vector<Node*> up;
  for (auto at = members_.begin(); at != members_.end();) {
    Member& member = at->second;
    if (member.is_primary) member.last_used_at = now;
    if (now - member.last_used_at > kUnusedNodeTimeout) {
      at = members_.erase(at);
      continue;
    }
    if (member.node->up()) up.push_back(member.node.get());
    ++at;
  }
  if (map_requested_ || (!map_is_stale_ && healthy())) return;
  if (!up.empty()) return request_map(*up[scale_to(random_.next(), static_cast<std::uint32_t>(up.size()))]);
  for (const net::Endpoint& server : config_.settings.servers) node_at(server.address);
  for (const Address& address : known_nodes_) node_at(address);
}

void Cluster::request_map(Node& node) {
  map_requested_ = true;
  node_at(node.address()).send(Command{"CLUSTER", "SLOTS"}.wire(), [this, &node](const Reply& reply) {
    map_requested_ = false;
    on_map_reply(node, reply);
    for (const std::function<void()>& resume : std::exchange(awaiting_map_, {})) resume();
  });
}

void Cluster::on_map_reply(const Node& from, const Reply& reply) {
  map_error_.clear();
  if (reply.failed_with("ERR") || reply.failed_with("NOPERM")) {
    // The server is standalone, or will not show its map. All hosts must choose the same server, so use the first.
    std::ranges::fill(owners_, &node_at(config_.first().address));
    return mark_primaries();
  }
  if (reply.items.empty()) map_error_ = reply.failed() ? reply.text : "its cluster has no slots; create the cluster";
  if (!map_error_.empty()) return;

  map_ = SlotMap::parse(reply, from.address());
  if (map_.lacks_addresses) map_error_ = "its cluster announces no IP addresses; set cluster-announce-ip to one";
  for (const SlotMap::Range& range : map_.ranges) {
    if (members_.size() >= kMaxMembers) break;
    std::fill(owners_.begin() + range.first, owners_.begin() + range.last + 1, &node_at(range.primary));
  }
  known_nodes_.clear();
  for (const SlotMap::NamedNode& node : map_.nodes) known_nodes_.push_back(node.address);
  mark_primaries();
}

void Cluster::mark_primaries() {
  map_is_stale_ = false;
  std::set<const Node*> primaries;
  for (const Slot slot : slot_of_each_primary()) primaries.insert(owners_[slot]);
  for (auto& [address, member] : members_) member.is_primary = primaries.contains(member.node.get());
}

std::vector<Slot> Cluster::slot_of_each_primary() const {
  std::set<const Node*> seen{nullptr};
  std::vector<Slot> slots;
  for (Slot slot = 0; slot < kSlotCount; ++slot) {
    const bool starts_range = slot == 0 || owners_[slot] != owners_[slot - 1];
    if (starts_range && seen.insert(owners_[slot]).second) slots.push_back(slot);
  }
  return slots;
}

bool Cluster::healthy() const noexcept {
  bool has_map = false;
  for (const auto& [address, member] : members_) {
    if (member.is_primary && !member.node->up()) return false;
    has_map = has_map || member.is_primary;
  }
  return has_map;
}

bool Cluster::is_ready() const noexcept {
  const auto is_connecting = [](const auto& pair) {
    return !pair.second.node->up() && pair.second.node->last_error().empty();
  };
  const auto is_up = [](const auto& pair) { return pair.second.node->up(); };
  const bool awaits_map = map_is_stale_ && map_error_.empty() && std::ranges::any_of(members_, is_up);
  return healthy() || (!awaits_map && std::ranges::none_of(members_, is_connecting));
}

std::string Cluster::last_error(Slot slot) const {
  const Node* node = owners_[slot];
  if (node == nullptr && map_error_.empty()) {
    for (const auto& [address, member] : members_) {
      if (!member.node->last_error().empty()) node = member.node.get();
    }
  }
  const std::string& reason = node != nullptr ? node->last_error() : map_error_;
  return fmt::format("Valkey at {}: {}", (node != nullptr ? node->address() : config_.first().address).text(),
                     reason.empty() ? "it does not answer" : reason);
}

}  // namespace larder::valkey
