#include "client/cli/hot_names.hpp"

#include <algorithm>
#include <utility>

#include "client/cli/cached.hpp"

namespace larder::cli {
namespace {

constexpr std::size_t kWatchedEntries = 4096;
constexpr double kHalfLifeSeconds = 5;

struct Candidate {
  arena::Heat heat;
  std::string key;
  HotName name;
};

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
  const auto hotter = [](const Candidate& a, const Candidate& b) { return a.heat > b.heat; };
  std::vector<Candidate> heap;  // The coldest on top.
  arena::Heat floor = 0;
  const Coverage coverage = walk(arena, limit, [&](const arena::Walker::Visit& visit) {
    if (visit.blob.heat() <= floor) return;
    const auto cached = Cached::decode(arena, visit.blob, visit.offset, time);
    if (!cached) return;
    heap.push_back({visit.blob.heat(),
                    std::string(as_text(visit.blob.key())),
                    {cached->key.name, cached->key.type, std::string(cached->key.variant.tag)}});
    std::push_heap(heap.begin(), heap.end(), hotter);
    if (heap.size() <= kWatchedEntries) return;
    std::pop_heap(heap.begin(), heap.end(), hotter);
    floor = heap.back().heat;
    heap.pop_back();
  });

  const Clock::time_point now = Clock::now();
  std::unordered_map<std::string, Watched> watched;
  for (auto& [heat, key, name] : heap) {
    // One that is new here was no hotter than the floor last time, if that search saw everything.
    name.hits = arena::approximate_hits(searched_at_ ? floor_ : heat);
    const auto known = watched_.find(key);
    Watched entry = known != watched_.end() ? known->second : Watched{std::move(name), searched_at_.value_or(now)};
    entry.note(heat, now);
    watched.emplace(std::move(key), std::move(entry));
  }
  watched_ = std::move(watched);
  searched_at_ = coverage.is_whole() ? std::optional(now) : std::nullopt;
  floor_ = floor;
  return coverage;
}

void HotNames::look_again(const arena::Arena& arena) {
  const auto buffer = std::make_unique<arena::BlobBuffer>();
  const Clock::time_point now = Clock::now();
  for (auto& [key, entry] : watched_) {
    if (arena::find(arena, text_bytes(key), arena.hash(text_bytes(key)), *buffer))
      entry.note(buffer->blob().heat(), now);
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
