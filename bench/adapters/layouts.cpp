#include "bench/adapters/layouts.hpp"

#include <absl/container/flat_hash_map.h>

#include "arena/support/base/hash.hpp"
#include "bench/adapters/cache_adapter.hpp"

namespace larder::bench {
namespace {

// Hashes with XXH3, as larder does.
struct KeyHasher {
  using is_transparent = void;
  std::size_t operator()(const KeyView& key) const noexcept {
    const std::uint64_t seed = static_cast<std::uint64_t>(key.type) << 1 | (key.authenticated ? 1 : 0);
    return hash_bytes(key.name, key.tag.empty() ? seed : hash_bytes(key.tag, seed));
  }
};

struct KeyEqual {
  using is_transparent = void;
  bool operator()(const KeyView& a, const KeyView& b) const noexcept {
    return a.type == b.type && a.authenticated == b.authenticated && same_bytes(a.name, b.name) &&
           same_bytes(a.tag, b.tag);
  }
};

// Keeps the entries in a hash map that has no lock and is sized in advance.
template <int Step>
class Layout final : public CacheAdapter {
 public:
  explicit Layout(std::size_t capacity) : capacity_(capacity) { map_.reserve(capacity); }

  void answer(larder_lookup& lookup) override {
    parsed_[0].parse(lookup);
    serve(lookup, parsed_[0], current_time());
  }

  void answer_batch(std::span<larder_lookup> lookups) override {
    const Time now = current_time();
    for (std::size_t i = 0; i < lookups.size(); ++i) {
      parsed_[i].parse(lookups[i]);
      map_.prefetch(parsed_[i].key);
    }
    for (std::size_t i = 0; i < lookups.size(); ++i) serve(lookups[i], parsed_[i], now);
  }

  void store(Bytes message) override {
    Response response(message);
    LayoutValue<Step> value(response, scratch_, current_time());
    auto place = map_.insert_or_assign(LayoutKey<Step>(response.key()), std::move(value)).first;
    // Evict a neighbour in the table. That is the cheapest policy, since it needs no queue and no second search.
    if (map_.size() > capacity_) map_.erase(++place == map_.end() ? map_.begin() : place);
  }

  [[nodiscard]] std::size_t spare_table_bytes() const override {
    const std::size_t slots_needed = std::min(map_.size() * 8 / 7, map_.capacity());
    return (map_.capacity() - slots_needed) * (sizeof(typename Map::value_type) + 1);
  }

 private:
  using Map = absl::flat_hash_map<LayoutKey<Step>, LayoutValue<Step>, KeyHasher, KeyEqual>;

  void serve(larder_lookup& lookup, const ParsedQuery& asked, Time now) {
    const auto place = map_.find(asked.key);
    if (place == map_.end()) return;
    LayoutValue<Step>& value = place->second;
    const auto age = static_cast<Seconds>(now - value.inception);
    if (age >= value.ttl) return;
    ++value.hits;
    ReplyWriter reply(lookup, asked.query, age);
    value.records.write(asked.key.name, reply);
  }

  std::size_t capacity_;
  Map map_;
  LayoutScratch<Step> scratch_;
  std::array<ParsedQuery, kBatchSize> parsed_;
};

}  // namespace

std::unique_ptr<CacheAdapter> make_layout(int step, std::size_t capacity) {
  switch (step) {
    case 0: return std::make_unique<Layout<0>>(capacity);
    case 1: return std::make_unique<Layout<1>>(capacity);
    case 2: return std::make_unique<Layout<2>>(capacity);
    case 3: return std::make_unique<Layout<3>>(capacity);
    case 4: return std::make_unique<Layout<4>>(capacity);
    default: return std::make_unique<Layout<5>>(capacity);
  }
}

}  // namespace larder::bench
