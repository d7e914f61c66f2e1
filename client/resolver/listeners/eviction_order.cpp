#include "client/resolver/listeners/eviction_order.hpp"

#include <utility>

namespace larder::resolver {

EvictionOrder::Place::Place(EvictionOrder& order, std::uint64_t id, Bytes ip, bool may_ask)
    : order_(order), peer_(order.peer_for(ip, may_ask)), position_(peer_.idle.insert(peer_.idle.end(), id)) {
  order_.update(peer_);
}

EvictionOrder::Place::~Place() {
  peer_.connections(is_waiting_).erase(position_);
  order_.update(peer_);
}

void EvictionOrder::Place::touch(bool is_waiting) {
  std::list<std::uint64_t>& to = peer_.connections(is_waiting);
  to.splice(to.end(), peer_.connections(std::exchange(is_waiting_, is_waiting)), position_);
  order_.update(peer_);
}

std::uint64_t EvictionOrder::first() const noexcept {
  const Peer& peer = *ranks_.begin()->second.front();
  return peer.idle.empty() ? peer.waiting.front() : peer.idle.front();
}

EvictionOrder::Peer& EvictionOrder::peer_for(Bytes ip, bool may_ask) {
  const auto [found, is_new] = peers_.try_emplace(std::string(as_text(ip)));
  Peer& peer = found->second;
  if (is_new) {
    peer.ip = found->first;
    peer.may_ask = may_ask;
    peer.rank = ranks_.try_emplace({may_ask, 0, true}).first;
    peer.position = peer.rank->second.insert(peer.rank->second.end(), &peer);
  }
  return peer;
}

void EvictionOrder::update(Peer& peer) {
  const auto old_rank = peer.rank;
  const std::ptrdiff_t count = std::ssize(peer.idle) + std::ssize(peer.waiting);
  if (count == 0) {
    old_rank->second.erase(peer.position);
    peers_.erase(peers_.find(peer.ip));
  } else {
    const Rank rank{peer.may_ask, -count, peer.idle.empty()};
    if (rank != old_rank->first) peer.rank = ranks_.try_emplace(rank).first;
    peer.rank->second.splice(peer.rank->second.end(), old_rank->second, peer.position);
  }
  if (old_rank->second.empty()) ranks_.erase(old_rank);
}

}  // namespace larder::resolver
