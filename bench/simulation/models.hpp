// These are textbook caches of numbers, to set beside larder. They know nothing of sizes. An expired key keeps its
// place until it is evicted or asked for again.
#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <unordered_map>

#include "arena/clock.hpp"

namespace larder::bench {

// Evicts the key that was used least recently.
class LruModel {
 public:
  explicit LruModel(std::size_t capacity) : capacity_(capacity) {}

  // Returns whether it is a hit. If not, it stores the key.
  bool ask(std::uint64_t key, Time now, Seconds ttl) {
    const auto [found, is_new] = places_.try_emplace(key);
    if (is_new) {
      found->second = order_.insert(order_.end(), {key, 0});
    } else {
      order_.splice(order_.end(), order_, found->second);
    }
    const bool is_hit = now < order_.back().expires_at;
    if (!is_hit) order_.back().expires_at = now + ttl;
    if (order_.size() > capacity_) {
      places_.erase(order_.front().key);
      order_.pop_front();
    }
    return is_hit;
  }

 private:
  struct Item {
    std::uint64_t key;
    Time expires_at;
  };

  std::size_t capacity_;
  std::list<Item> order_;
  std::unordered_map<std::uint64_t, std::list<Item>::iterator> places_;
};

// S3-FIFO, from Yang and others, "FIFO queues are all you need for cache eviction", 2023: a small queue of a tenth, a
// main queue, and as many ghosts as main holds. Two hits in the small queue move a key to main.
class S3FifoModel {
 public:
  explicit S3FifoModel(std::size_t capacity) : capacity_(capacity) {}

  bool ask(std::uint64_t key, Time now, Seconds ttl) {
    if (const auto found = items_.find(key); found != items_.end()) {
      Item& item = found->second;
      item.hits = std::min(item.hits + 1, 3);
      if (now < item.expires_at) return true;
      item.expires_at = now + ttl;
      return false;
    }
    while (items_.size() >= capacity_) evict();
    (ghosts_.erase(key) != 0 ? main_ : small_).push_back(key);
    items_[key] = {now + ttl, 0};
    return false;
  }

 private:
  struct Item {
    Time expires_at;
    int hits;
  };

  void evict() {
    const bool from_small = small_.size() >= capacity_ / 10 || main_.empty();
    std::deque<std::uint64_t>& queue = from_small ? small_ : main_;
    const std::uint64_t key = queue.front();
    queue.pop_front();
    if (int& hits = items_[key].hits; hits >= (from_small ? 2 : 1)) {
      hits = from_small ? 0 : hits - 1;
      return main_.push_back(key);
    }
    items_.erase(key);
    if (from_small) remember(key);
  }

  void remember(std::uint64_t key) {
    ghost_order_.emplace_back(key, ghosts_[key] = ++ghosts_made_);
    while (ghosts_.size() > capacity_ - capacity_ / 10) {
      const auto [oldest, number] = ghost_order_.front();
      ghost_order_.pop_front();
      if (const auto found = ghosts_.find(oldest); found != ghosts_.end() && found->second == number)
        ghosts_.erase(found);
    }
  }

  std::size_t capacity_;
  std::unordered_map<std::uint64_t, Item> items_;
  std::deque<std::uint64_t> small_;
  std::deque<std::uint64_t> main_;
  // Each ghost has a number, which tells its place in the order from those of the key's earlier ghosts.
  std::unordered_map<std::uint64_t, std::uint64_t> ghosts_;
  std::deque<std::pair<std::uint64_t, std::uint64_t>> ghost_order_;
  std::uint64_t ghosts_made_ = 0;
};

// Never evicts, so it misses only on keys that are new or have expired.
class UnboundedModel {
 public:
  bool ask(std::uint64_t key, Time now, Seconds ttl) {
    Time& expires_at = expiries_[key];
    if (now < expires_at) return true;
    expires_at = now + ttl;
    return false;
  }

 private:
  std::unordered_map<std::uint64_t, Time> expiries_;
};

}  // namespace larder::bench
