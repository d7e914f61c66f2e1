#include "bench/simulation/patterns.hpp"

#include "arena/support/base/error.hpp"
#include "bench/simulation/models.hpp"
#include "bench/simulation/simulated_cache.hpp"
#include "bench/workload/split_mix.hpp"
#include "bench/workload/trace.hpp"

namespace larder::bench {
namespace {

constexpr Seconds kLongTtl = 1'000'000;
constexpr std::uint64_t kNewKeys = std::uint64_t{1} << 41;  // No Trace reaches the keys from here up.
// A pattern runs for this many times as many queries as the arena has entries, each of which takes kSecondsAnArena.
constexpr std::uint64_t kArenasOfQueries = 30;
constexpr std::uint64_t kSecondsAnArena = 60;

std::uint64_t room_in(std::size_t arena_bytes) { return arena_bytes / 132; }

void store_number(SimulatedCache& cache, std::uint64_t key, Seconds ttl) {
  static constexpr std::array<std::uint8_t, 104> kValue{};
  cache.insert({object_bytes(key), kValue, cache.now() + ttl});
}

// Returns whether it is a hit. If not, it stores the key.
bool ask_number(SimulatedCache& cache, std::uint64_t key, Seconds ttl = kLongTtl) {
  const bool is_hit = cache.look_up(object_bytes(key));
  if (!is_hit) store_number(cache, key, ttl);
  return is_hit;
}

double ask_in_turn(SimulatedCache& cache, std::uint64_t first, std::uint64_t count) {
  double hits = 0;
  for (std::uint64_t key = first; key < first + count; ++key) hits += ask_number(cache, key) ? 1 : 0;
  return hits / static_cast<double>(count);
}

std::uint64_t zipf_at(std::uint64_t step, std::uint64_t names, double one_time_share = 0) {
  return Trace{.order = Order::zipf, .names = names, .one_time_share = one_time_share}.at(step);
}

// In every `period` arenas of queries, all of the names are replaced at once.
std::uint64_t shifting(std::uint64_t step, std::uint64_t room, std::uint64_t period) {
  return zipf_at(step, 8 * room) + step / (period * room) * 8 * room;
}

// Half of the queries belong to a flood, in which each name is asked twice, the second time `delay` names later.
std::uint64_t flooded_twice(std::uint64_t step, std::uint64_t room, std::uint64_t delay) {
  return step % 2 == 0 ? zipf_at(step, 8 * room) : kNewKeys + step / 4 - (step % 4 == 3 ? delay : 0);
}

struct Pattern {
  std::string_view name;
  std::uint64_t (*key_at)(std::uint64_t step, std::uint64_t room);
  bool expires = false;
};

using Step = std::uint64_t;
constexpr auto kPatterns = std::to_array<Pattern>({
    {"steady", [](Step step, Step room) { return zipf_at(step, 8 * room); }},
    {"one-time", [](Step step, Step room) { return zipf_at(step, 8 * room, 0.3); }},
    {"expiring", [](Step step, Step room) { return zipf_at(step, 20 * room); }, true},
    {"rare-shifts", [](Step step, Step room) { return shifting(step, room, 15); }},
    {"shifts", [](Step step, Step room) { return shifting(step, room, 5); }},
    // Each name starts as the most popular, and sinks as newer ones come.
    {"drift", [](Step step, Step room) { return 8 * room + step / 8 - zipf_at(step, 8 * room); }},
    {"new-sets", [](Step step, Step room) { return step / (5 * room) * room + step % (room / 2); }},
    {"loop", [](Step step, Step room) { return step % (room + room / 4); }},
    {"flood", [](Step step, Step room) { return zipf_at(step, 8 * room, step / (3 * room) % 2 == 0 ? 0 : 0.9); }},
    {"retries", [](Step step, Step room) { return flooded_twice(step, room, 0); }},
    {"late-retries", [](Step step, Step room) { return flooded_twice(step, room, room / 8); }},
});

// Half of these are at most 60 s, and three quarters at most 300 s.
Seconds usual_ttl(std::uint64_t key) {
  return std::array<Seconds, 8>{20, 30, 60, 60, 120, 300, 3600, 86400}[SplitMix(key).below(8)];
}

// Calls `ask(key, now, ttl, is_counted)` for each of the pattern's queries, and returns the ratio of hits.
template <typename Ask>
double hit_ratio_of(const Pattern& pattern, const std::vector<std::uint64_t>& keys, const Ask& ask) {
  const std::size_t each_second = keys.size() / (kArenasOfQueries * kSecondsAnArena);
  const std::size_t warm_up = keys.size() / 3;
  double hits = 0;
  for (std::size_t step = 0; step < keys.size(); ++step) {
    const auto now = static_cast<Time>(kBootTime + step / each_second);
    const bool is_hit = ask(keys[step], now, pattern.expires ? usual_ttl(keys[step]) : kLongTtl, step >= warm_up);
    hits += is_hit && step >= warm_up ? 1 : 0;
  }
  return hits / static_cast<double>(keys.size() - warm_up);
}

template <typename Model>
double hit_ratio_of_model(const Pattern& pattern, const std::vector<std::uint64_t>& keys, Model model) {
  return hit_ratio_of(pattern, keys,
                      [&](std::uint64_t key, Time now, Seconds ttl, bool) { return model.ask(key, now, ttl); });
}

}  // namespace

std::vector<std::string> pattern_names() {
  std::vector<std::string> names;
  names.reserve(kPatterns.size());
  for (const Pattern& pattern : kPatterns) names.emplace_back(pattern.name);
  return names;
}

Comparison compare_policies(std::string_view name, std::size_t arena_bytes) {
  const auto* const pattern = std::ranges::find(kPatterns, name, &Pattern::name);
  if (pattern == kPatterns.end()) throw Error("there is no pattern '" + std::string(name) + "'");
  const std::uint64_t room = room_in(arena_bytes);
  std::vector<std::uint64_t> keys(kArenasOfQueries * room);
  for (std::uint64_t step = 0; step < keys.size(); ++step) keys[step] = pattern->key_at(step, room);

  Comparison result;
  double samples = 0;
  for (std::size_t size = 0; size < result.larder.size(); ++size) {
    SimulatedCache cache(static_cast<std::size_t>(arena::kEstimatedSizes[size] * static_cast<double>(arena_bytes)));
    result.larder[size] = hit_ratio_of(*pattern, keys, [&](std::uint64_t key, Time now, Seconds ttl, bool is_counted) {
      if (cache.now() == now) return ask_number(cache, key, ttl);
      cache.pass_a_second();
      if (is_counted && arena::kEstimatedSizes[size] == 1) {
        result.entries = std::max(result.entries, cache.entries());
        const arena::HitRatios estimates = cache.arena().header().estimates().value();
        ++samples;
        for (std::size_t i = 0; i < estimates.size(); ++i)
          result.estimated[i] += (estimates[i] - result.estimated[i]) / samples;
      }
      return ask_number(cache, key, ttl);
    });
  }
  result.lru = hit_ratio_of_model(*pattern, keys, LruModel(result.entries));
  result.s3_fifo = hit_ratio_of_model(*pattern, keys, S3FifoModel(result.entries));
  result.unbounded = hit_ratio_of_model(*pattern, keys, UnboundedModel());
  return result;
}

std::vector<double> learn_new_set(std::size_t arena_bytes, double share, unsigned passes) {
  SimulatedCache cache(arena_bytes);
  const std::uint64_t room = room_in(arena_bytes);
  for (std::uint64_t step = 0; step < 4 * room; ++step) ask_number(cache, step / 2);
  std::vector<double> ratios(passes);
  for (double& ratio : ratios) ratio = ask_in_turn(cache, kNewKeys, std::llround(share * static_cast<double>(room)));
  return ratios;
}

double survive_flood(std::size_t arena_bytes, unsigned times, double delay) {
  SimulatedCache cache(arena_bytes);
  const std::uint64_t room = room_in(arena_bytes);
  const std::uint64_t lag = std::llround(delay * static_cast<double>(room));
  for (int pass = 0; pass < 2; ++pass) ask_in_turn(cache, 0, room / 4);
  for (std::uint64_t name = 0; name < 10 * room; ++name) {
    for (unsigned time = 0; time < times; ++time) ask_number(cache, kNewKeys + name - time * lag);
  }
  const std::uint64_t hot_names = room / 4;
  double left = 0;
  for (std::uint64_t key = 0; key < hot_names; ++key) left += cache.look_up(object_bytes(key)) ? 1 : 0;
  return left / static_cast<double>(hot_names);
}

Waits count_waits(std::uint64_t names, std::uint32_t queries_a_second, Seconds seconds, std::uint32_t budget) {
  SimulatedCache cache(std::max(arena::kMinArenaBytes, 2048 * names), {.budget = budget});
  const auto ttl_of = [](std::uint64_t key) { return std::array<Seconds, 4>{10, 10, 20, 3600}[key % 4]; };
  const auto renew = [&](Bytes bytes) {
    const auto key = load_unaligned<std::uint64_t>(bytes.data());
    store_number(cache, key, ttl_of(key));
  };
  const auto count = [&](arena::Counter counter) { return static_cast<double>(cache.arena().header().count(counter)); };
  Waits warm_up;
  for (std::uint64_t second = 0, step = 0; second < seconds; ++second) {
    if (second == seconds / 3) warm_up = {count(arena::Counter::misses), count(arena::Counter::inserts)};
    for (; step < (second + 1) * queries_a_second; ++step) {
      const std::uint64_t key = zipf_at(step, names);
      ask_number(cache, key, ttl_of(key));
    }
    cache.pass_a_second(renew);
  }
  const double queries = static_cast<double>(seconds - Seconds{seconds / 3}) * queries_a_second;
  Waits result{(count(arena::Counter::misses) - warm_up.waits) / queries,
               (count(arena::Counter::inserts) - warm_up.upstream_queries) / queries};
  for (Seconds idle = 1; idle <= 600; ++idle) {
    const double before = count(arena::Counter::renewals);
    cache.pass_a_second(renew);
    if (count(arena::Counter::renewals) != before) result.silent_after = idle;
  }
  return result;
}

}  // namespace larder::bench
