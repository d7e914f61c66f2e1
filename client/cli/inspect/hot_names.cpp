#include "client/cli/inspect/hot_names.hpp"

#include <algorithm>
#include <utility>

#include "client/cli/inspect/cached_answer.hpp"

namespace larder::cli {
namespace {

constexpr std::size_t kWatchedEntries = 4096;
constexpr double kHalfLifeSeconds = 5;

}  // namespace

void HotNames::Watched::note(arena::Heat heat, Clock::time_point now) {
  const double seconds = std::chrono::duration<double>(now - std::exchange(seen_at, now)).count();
  const double fade = std::exp2(-seconds / kHalfLifeSeconds);
  const std::uint64_t hits = arena::approximate_hits(heat);
  gained_hits = gained_hits * fade + static_cast<double>(hits - std::min(hits, name.hits));
  watched_seconds = watched_seconds * fade + seconds;
  name.hits = hits;
  name.rate = gained_hits >= 0.5 && watched_seconds > 0 ? gained_hits / watched_seconds : 0;
}

Coverage HotNames::search(const arena::Arena& arena, const WalkLimit& limit) {
  const Time time = current_time();
  const Clock::time_point started_at = Clock::now();
  arena::Heat floor = 0;
  const auto consider = [&](const arena::Walker::Visit& visit) {
    if (visit.entry.heat() <= floor) return;
    const auto cached = CachedAnswer::decode(arena, visit.entry, visit.offset, time);
    if (!cached) return;
    // The last search left this entry out, so any heat above `floor_` has been gained since.
    const std::uint64_t hits_before = arena::approximate_hits(searched_at_ ? floor_ : visit.entry.heat());
    const Watched first_seen{{cached->key.name, cached->key.type, std::string(cached->key.variant.tag), hits_before},
                             searched_at_.value_or(started_at)};
    Watched& entry = watched_.try_emplace(std::string(as_text(visit.entry.key())), first_seen).first->second;
    entry.note(visit.entry.heat(), Clock::now());
    if (watched_.size() >= 2 * kWatchedEntries) floor = std::max(floor, trim_to(kWatchedEntries));
  };
  const std::uint32_t shard_count = arena.geometry().shard_count();
  const Coverage coverage = walk(arena, limit, consider, static_cast<std::uint32_t>(shards_read_ % shard_count));
  shards_read_ += coverage.shards_read;
  searched_at_ = coverage.is_whole() ? std::optional(started_at) : std::nullopt;
  floor_ = floor;
  return {static_cast<std::uint32_t>(std::min<std::uint64_t>(shards_read_, shard_count)), shard_count};
}

arena::Heat HotNames::trim_to(std::size_t count) {
  std::vector<decltype(watched_)::iterator> order;
  for (auto entry = watched_.begin(); entry != watched_.end(); ++entry) order.push_back(entry);
  const auto first_to_go = order.begin() + static_cast<std::ptrdiff_t>(count);
  std::nth_element(order.begin(), first_to_go, order.end(),
                   [](auto a, auto b) { return a->second.name.hits > b->second.name.hits; });
  const auto heat = static_cast<arena::Heat>(std::bit_width((*first_to_go)->second.name.hits));
  std::for_each(first_to_go, order.end(), [&](auto entry) { watched_.erase(entry); });
  return heat;
}

void HotNames::update_heat(const arena::Arena& arena) {
  const auto buffer = std::make_unique<arena::EntryBuffer>();
  const Time time = current_time();
  const Clock::time_point now = Clock::now();
  for (auto entry = watched_.begin(); entry != watched_.end();) {
    const Bytes key = text_bytes(entry->first);
    const bool is_cached = arena::find(arena, key, arena.hash(key), *buffer) && time < buffer->entry().discard_at();
    if (is_cached) entry->second.note(buffer->entry().heat(), now);
    entry = is_cached ? std::next(entry) : watched_.erase(entry);
  }
}

template <typename Score>
std::vector<HotName> HotNames::best(std::size_t count, const Score& score) const {
  std::vector<HotName> names;
  for (const auto& [key, entry] : watched_) {
    if (score(entry.name) > 0) names.push_back(entry.name);
  }
  const auto end = names.begin() + static_cast<std::ptrdiff_t>(std::min(count, names.size()));
  std::partial_sort(names.begin(), end, names.end(), [&](const HotName& a, const HotName& b) {
    return score(a) != score(b) ? score(a) > score(b) : std::tie(a.name, a.type) < std::tie(b.name, b.type);
  });
  names.erase(end, names.end());
  return names;
}

std::vector<HotName> HotNames::hottest(std::size_t count) const {
  return best(count, [](const HotName& name) { return name.hits; });
}

std::vector<HotName> HotNames::rising(std::size_t count) const {
  return best(count, [](const HotName& name) { return name.rate; });
}

}  // namespace larder::cli
