#include "client/fleet/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <set>

#include "arena/error.hpp"

namespace larder::fleet {
namespace {

constexpr unsigned kMaxRedirects = 2;
constexpr std::size_t kMaxMembers = 1000;
constexpr Milliseconds kTendInterval{250};
// Longer than any command can be under way, so that a node that is dropped owes nobody a reply.
constexpr Milliseconds kTimeToDropUnneeded = 5 * Settings::kMaxTimeout;

// Nodes leave the host out when it is their own, and put no brackets around IPv6.
std::optional<Address> announced_address(const Node& by, std::string_view host, std::string_view port) {
  try {
    return Address::parse(fmt::format("[{}]:{}", host.empty() ? by.address().ip_text() : std::string(host), port));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Slot slot_of(std::string_view key) noexcept {
  const std::size_t open = key.find('{');
  const std::size_t close = key.find('}', open);
  if (close != std::string_view::npos && close != open + 1) key = key.substr(open + 1, close - open - 1);
  return static_cast<Slot>(boost::crc<16, 0x1021, 0, 0, false, false>(key.data(), key.size()) % kSlotCount);
}

Cluster::Cluster(program::EventLoop& loop, const Access& access, Milliseconds timeout, Observer observer)
    : loop_(loop),
      access_(access),
      timeout_(timeout),
      observer_(std::move(observer)),
      owners_(kSlotCount),
      tend_timer_(loop, [this] { tend(); }) {
  tend();
}

Node& Cluster::node_at(const Address& address) {
  Member& member = members_[address.text()];
  member.needed_at = Clock::now();
  if (!member.node) {
    member.node = std::make_unique<Node>(loop_, access_, address, timeout_, [this](const Node& node, bool was_up) {
      if (!node.up()) map_is_stale_ = true;
      if (node.up() && map_is_stale_) tend_timer_.start({});
      if (observer_) observer_(node, was_up);
    });
  }
  return *member.node;
}

void Cluster::send(Slot slot, const Command& command, Node::Callback callback) {
  send_to(*owners_[slot], slot, command.wire(), std::move(callback), kMaxRedirects);
}

void Cluster::send_to(Node& node, Slot slot, const std::string& command, Node::Callback callback,
                      unsigned redirects_left) {
  node.send(command, [=, this, &node, callback = std::move(callback)](const Reply& reply) {
    Node* const next = reply.failed() ? redirect(node, slot, reply) : nullptr;
    if (next == nullptr || !next->up() || redirects_left == 0) return callback(reply);
    if (reply.failed_with("ASK ")) next->send(Command{"ASKING"}.wire(), [](const Reply&) {});
    send_to(*next, slot, command, callback, redirects_left - 1);
  });
}

// The node that "MOVED 3999 192.0.2.1:6379" or "ASK ..." names. Null for any other error.
Node* Cluster::redirect(const Node& from, Slot slot, const Reply& reply) {
  const bool moved = reply.failed_with("MOVED ");
  if (moved || reply.failed_with("CLUSTERDOWN")) map_is_stale_ = true;
  if (!moved && !reply.failed_with("ASK ")) return nullptr;

  const std::string_view target = std::string_view(reply.text).substr(reply.text.rfind(' ') + 1);
  const std::size_t colon = target.rfind(':');
  const std::optional<Address> address = announced_address(from, target.substr(0, colon), target.substr(colon + 1));
  if (!address || members_.size() >= kMaxMembers) return nullptr;
  Node& node = node_at(*address);
  if (moved) {
    owners_[slot] = &node;
    members_[address->text()].is_primary = true;
  }
  return &node;
}

void Cluster::tend() {
  tend_timer_.start(kTendInterval);
  const Clock::time_point now = Clock::now();
  std::vector<Node*> up;
  for (auto at = members_.begin(); at != members_.end();) {
    Member& member = at->second;
    if (member.is_primary) member.needed_at = now;
    if (now - member.needed_at > kTimeToDropUnneeded) {
      at = members_.erase(at);
      continue;
    }
    if (member.node->up()) up.push_back(member.node.get());
    ++at;
  }
  if (asking_ || (!map_is_stale_ && healthy())) return;
  if (!up.empty()) return ask_for_map(*up[scale_to(random_.next(), static_cast<std::uint32_t>(up.size()))]);
  for (const Server& server : access_.settings.servers) node_at(server.address);
  for (const Address& address : contacts_) node_at(address);
}

void Cluster::ask_for_map(Node& node) {
  asking_ = true;
  node_at(node.address()).send(Command{"CLUSTER", "SLOTS"}.wire(), [this, &node](const Reply& reply) {
    asking_ = false;
    take_map(node, reply);
  });
}

// Each item is [first slot, last slot, primary, replica...], and each node [host, port, ...].
void Cluster::take_map(const Node& from, const Reply& reply) {
  map_trouble_.clear();
  if (reply.failed_with("ERR") || reply.failed_with("NOPERM")) {
    // No cluster, or none that tells us. Every host must settle on the same server, so it is the first.
    std::ranges::fill(owners_, &node_at(access_.first().address));
    return mark_primaries();
  }
  if (reply.items.empty()) map_trouble_ = reply.failed() ? reply.text : "its cluster has no slots; create the cluster";
  if (!map_trouble_.empty()) return;

  contacts_.clear();
  for (const Reply& range : reply.items) {
    const std::int64_t first = range[0].number;
    const std::int64_t last = range[1].number;
    if (first < 0 || first > last || last >= std::ssize(owners_)) continue;
    for (std::size_t i = 2; i < range.items.size() && std::max(members_.size(), contacts_.size()) < kMaxMembers; ++i) {
      const std::optional<Address> address =
          announced_address(from, range[i][0].text, std::to_string(range[i][1].number));
      if (!address) {
        map_trouble_ = "its cluster announces no IP addresses; set cluster-preferred-endpoint-type to ip";
        continue;
      }
      if (i == 2) std::fill(owners_.begin() + first, owners_.begin() + last + 1, &node_at(*address));
      if (std::ranges::count(contacts_, *address) == 0) contacts_.push_back(*address);
    }
  }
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

bool Cluster::settled() const noexcept {
  const auto is_connecting = [](const auto& pair) {
    return !pair.second.node->up() && pair.second.node->trouble().empty();
  };
  const auto is_up = [](const auto& pair) { return pair.second.node->up(); };
  const bool awaits_map = map_is_stale_ && map_trouble_.empty() && std::ranges::any_of(members_, is_up);
  return healthy() || (!awaits_map && std::ranges::none_of(members_, is_connecting));
}

std::string Cluster::trouble(Slot slot) const {
  const Node* node = owners_[slot];
  if (node == nullptr && map_trouble_.empty()) {
    for (const auto& [address, member] : members_) {
      if (!member.node->trouble().empty()) node = member.node.get();
    }
  }
  const std::string& reason = node != nullptr ? node->trouble() : map_trouble_;
  return fmt::format("Valkey at {}: {}", (node != nullptr ? node->address() : access_.first().address).text(),
                     reason.empty() ? "it does not answer" : reason);
}

}  // namespace larder::fleet
