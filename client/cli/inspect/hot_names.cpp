#include "client/cli/inspect/hot_names.hpp"

#include <algorithm>
#include <tuple>

#include "client/cli/inspect/cached_answer.hpp"

namespace larder::cli {
namespace {

constexpr std::size_t kWatchedEntries = 1024;

}  // namespace

Coverage HotNames::search(const arena::Arena& arena, const WalkLimit& limit) {
  const Time time = current_time();
  update_heat(arena);
  arena::Heat floor = 0;
  const auto consider = [&](const arena::Walker::Visit& visit) {
    if (visit.entry.heat() <= floor) return;
    const auto cached = CachedAnswer::decode(arena, visit.entry, visit.offset, time);
    if (!cached) return;
    watched_[std::string(as_text(visit.entry.key()))] = {cached->key.name, cached->key.type,
                                                         std::string(cached->key.variant.tag),
                                                         arena::approximate_hits(visit.entry.heat())};
    if (watched_.size() >= 2 * kWatchedEntries) floor = std::max(floor, trim_to(kWatchedEntries));
  };
  const std::uint32_t shard_count = arena.geometry().shard_count();
  const Coverage coverage = walk(arena, limit, consider, static_cast<std::uint32_t>(shards_read_ % shard_count));
  shards_read_ += coverage.shards_read;
  return {static_cast<std::uint32_t>(std::min<std::uint64_t>(shards_read_, shard_count)), shard_count};
}

arena::Heat HotNames::trim_to(std::size_t count) {
  std::vector<decltype(watched_)::iterator> order;
  for (auto entry = watched_.begin(); entry != watched_.end(); ++entry) order.push_back(entry);
  const auto first_to_go = order.begin() + static_cast<std::ptrdiff_t>(count);
  std::nth_element(order.begin(), first_to_go, order.end(),
                   [](auto a, auto b) { return a->second.hits > b->second.hits; });
  const auto heat = static_cast<arena::Heat>(std::bit_width((*first_to_go)->second.hits));
  std::for_each(first_to_go, order.end(), [&](auto entry) { watched_.erase(entry); });
  return heat;
}

void HotNames::update_heat(const arena::Arena& arena) {
  const auto buffer = std::make_unique<arena::EntryBuffer>();
  const Time time = current_time();
  for (auto entry = watched_.begin(); entry != watched_.end();) {
    const Bytes key = text_bytes(entry->first);
    const bool is_cached = arena::find(arena, key, arena.hash(key), *buffer) && time < buffer->entry().discard_at();
    if (is_cached) entry->second.hits = arena::approximate_hits(buffer->entry().heat());
    entry = is_cached ? std::next(entry) : watched_.erase(entry);
  }
}

std::vector<HotName> HotNames::hottest(std::size_t count) const {
  std::vector<HotName> names;
  for (const auto& [key, name] : watched_) {
    if (name.hits > 0) names.push_back(name);
  }
  const auto end = names.begin() + static_cast<std::ptrdiff_t>(std::min(count, names.size()));
  std::partial_sort(names.begin(), end, names.end(), [](const HotName& a, const HotName& b) {
    return std::tie(b.hits, a.name, a.type) < std::tie(a.hits, b.name, b.type);
  });
  names.erase(end, names.end());
  return names;
}

}  // namespace larder::cli
