#include "server/metrics.hpp"

#include <fmt/core.h>

#include "arena/scan/usage.hpp"
#include "arena/support/daemon/metrics_text.hpp"
#include "arena/support/daemon/service.hpp"

namespace larder::server {
namespace {

// These are in the order of arena::Counter.
constexpr std::array<std::string_view, arena::kCounterNames.size()> kCounterHelp = {
    "Lookups that were answered from the cache, by all clients.",
    "Lookups that were not.",
    "Entries stored.",
    "Entries stored in the place of one with the same key.",
    "Entries that had time left and were dropped for room.",
    "Expired entries whose bytes were reclaimed.",
    "Entries removed by a purge, or superseded by an answer that may not be kept.",
    "Entries copied forward by eviction or compaction.",
    "Inserts that a client dropped because its ring was full.",
    "Inserts that a purge overtook, or that expired on the way.",
    "Entries lost to damage to the arena.",
    "Clients that were hung up on, for a limit or for noise.",
    "Misses for a key that the cache has not held, as far as it remembers.",
    "Misses for a key whose entry had expired.",
    "Misses for a key whose entry was dropped for room while it was fresh.",
    "Popular entries that a client was asked to fetch again as they expired.",
};

}  // namespace

std::string render_metrics(const Cache& cache, const Clients& clients, const Snapshotter* snapshotter) {
  const arena::Arena& arena = cache.store().arena();
  const arena::Usage usage = arena::measure_usage(arena);
  program::MetricsText page;
  const auto gauge = [&](std::string_view name, std::string_view help, std::uint64_t value) {
    page.family(name, "gauge", help).sample(static_cast<double>(value));
  };

  page.family("larder_build_info", "gauge", "The server's version.").sample(1, {{"version", program::version()}});
  for (std::size_t i = 0; i < arena::kCounterNames.size(); ++i) {
    page.family(fmt::format("larder_{}_total", arena::kCounterNames[i]), "counter", kCounterHelp[i])
        .sample(static_cast<double>(arena.header().count(static_cast<arena::Counter>(i))));
  }
  gauge("larder_entries", "Entries in the cache, with those that have expired and await reclaiming.", usage.entries);
  gauge("larder_arena_bytes", "The arena's size.", arena.geometry().arena_bytes);
  gauge("larder_hugepage_bytes", "How much of the arena was on huge pages when it was mapped.",
        cache.file()->backing().hugepage_bytes);
  page.family("larder_arena_use_bytes", "gauge", "Where the arena's bytes go.");
  for (const auto& [use, bytes] : {std::pair{"live", usage.live_bytes},
                                   {"expired", usage.expired_bytes},
                                   {"dead", usage.dead_bytes},
                                   {"index", usage.index_bytes},
                                   {"tables", usage.table_bytes},
                                   {"free", usage.free_bytes}}) {
    page.sample(static_cast<double>(bytes), {{"use", use}});
  }
  page.family("larder_estimated_hit_ratio", "gauge", "The recent hit ratio at a multiple of the arena's size.");
  if (const std::optional<arena::HitRatios> ratios = arena.header().estimates()) {
    for (std::size_t i = 0; i < ratios->size(); ++i)
      page.sample((*ratios)[i], {{"size", fmt::format("{}", arena::kEstimatedSizes[i])}});
  }
  gauge("larder_clients", "Attached handles, each with a ring.", clients.ring_count());
  gauge("larder_max_clients", "The limit on attached handles.", clients.max_rings());
  gauge("larder_ring_bytes", "The memory of their rings, which comes on top of the arena.",
        clients.ring_count() * arena::kRingBytes);
  if (snapshotter != nullptr) {
    const Snapshotter::Stats& stats = snapshotter->stats();
    gauge("larder_snapshot_last_success_timestamp_seconds",
          "When this server last wrote its snapshot; 0 if it has not.", stats.last_success_unix);
    page.family("larder_snapshot_failures_total", "counter", "Snapshots that could not be written.")
        .sample(static_cast<double>(stats.failures));
  }
  return page.text();
}

}  // namespace larder::server
