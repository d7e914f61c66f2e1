#include <algorithm>
#include <numeric>

#include "arena/mapping.hpp"
#include "arena/scan/usage.hpp"
#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/units.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/commands/server_link.hpp"
#include "client/cli/inspect/entry_stats.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/words.hpp"

namespace larder::cli {
namespace {

using program::format_size;

constexpr std::uint64_t kSampleEntries = 250'000;
constexpr std::size_t kBarWidth = 30;
constexpr std::string_view kCausePrefix = "misses_";

struct Stats {
  struct Part {
    std::string_view key;
    std::uint64_t bytes;
  };

  std::optional<ServerStatus> server;  // It is empty if larderd does not answer.
  std::uint64_t entries = 0;
  std::uint64_t arena_bytes = 0;
  std::uint64_t hugepage_bytes = 0;
  std::array<std::uint64_t, arena::kCounterNames.size()> counters{};
  std::optional<arena::HitRatios> estimates;
  std::vector<Part> parts;  // The parts add up to the arena's size.
  EntryStats entry_stats;

  [[nodiscard]] std::uint64_t count(arena::Counter counter) const { return counters[static_cast<unsigned>(counter)]; }
};

// The segment table gives the exact totals, and the sample gives the proportions within the live bytes.
std::vector<Stats::Part> divide_bytes(const arena::Usage& usage, const EntryStats& entry_stats) {
  const auto sampled = static_cast<double>(entry_stats.name_bytes + entry_stats.record_data_bytes +
                                           entry_stats.value_bytes + entry_stats.header_bytes);
  const auto of_live = [&](std::uint64_t bytes) -> std::uint64_t {
    return bytes == 0 ? 0 : std::llround(static_cast<double>(bytes) / sampled * static_cast<double>(usage.live_bytes));
  };
  const std::uint64_t names = of_live(entry_stats.name_bytes);
  const std::uint64_t data = std::min(of_live(entry_stats.record_data_bytes), usage.live_bytes - names);
  const std::uint64_t values = std::min(of_live(entry_stats.value_bytes), usage.live_bytes - names - data);
  return {{"names", names},
          {"record_data", data},
          {"headers", usage.live_bytes - names - data - values},
          {"values", values},
          {"index", usage.index_bytes},
          {"tables", usage.table_bytes},
          {"expired", usage.expired_bytes},
          {"dead", usage.dead_bytes},
          {"free", usage.free_bytes}};
}

Stats gather_stats(const arena::CacheDir& directory, bool full) {
  Stats stats{.server = poll_server(directory)};
  const auto [mapping, arena] = arena::MappedArena::open(directory);
  const arena::Usage usage = arena::measure_usage(arena);
  stats.entries = usage.entries;
  stats.arena_bytes = arena.geometry().arena_bytes;
  for (unsigned i = 0; i < stats.counters.size(); ++i) stats.counters[i] = arena.header().count(arena::Counter{i});
  stats.estimates = arena.header().estimates();
  stats.hugepage_bytes = mapping.hugepage_bytes();
  stats.entry_stats = EntryStats::collect(arena, full ? WalkLimit{} : WalkLimit{kSampleEntries});
  stats.parts = divide_bytes(usage, stats.entry_stats);
  return stats;
}

std::string_view client_name(const arena::ClientStatus& client) noexcept {
  return {client.name.data(), strnlen(client.name.data(), client.name.size())};
}

// Release 0.1.0 is the only one that does not announce its version.
std::string version_text(const arena::Announcement& announcement) { return announcement.version().value_or("0.1.0"); }

JsonObject bins_json(const std::vector<Bin>& bins) {
  JsonObject object;
  for (const Bin& bin : bins) object.add(bin.label, bin.entries);
  return object;
}

JsonObject stats_json(const Stats& stats) {
  JsonObject object;
  object.add("entries", stats.entries)
      .add("arena_bytes", stats.arena_bytes)
      .add("hugepage_bytes", stats.hugepage_bytes);
  for (std::size_t i = 0; i < stats.counters.size(); ++i) object.add(arena::kCounterNames[i], stats.counters[i]);
  JsonObject bytes;
  for (const Stats::Part& part : stats.parts) bytes.add(part.key, part.bytes);
  std::vector<JsonObject> clients;
  const ServerStatus server = stats.server.value_or(ServerStatus{});
  for (const auto& [client, announcement] : server.clients) {
    clients.emplace_back()
        .add("pid", client.pid)
        .add("uid", client.uid)
        .add("name", client_name(client))
        .add("version", version_text(announcement))
        .add("ring_bytes", client.ring_bytes)
        .add("queued_bytes", client.queued_bytes)
        .add("hits", client.hits)
        .add("misses", client.misses)
        .add("inserts", client.inserts)
        .add("dropped_inserts", client.dropped_inserts);
  }
  std::vector<JsonObject> spaces;
  for (const auto& [space, count] : stats.entry_stats.spaces)
    spaces.emplace_back().add_bytes("space", space).add("values", count);
  if (stats.server) object.add("server_version", version_text(server.announcement));
  if (stats.estimates) {
    const auto [half, present, twice] = *stats.estimates;
    object.add("recent_hit_ratio", present).add("hit_ratio_at_half_size", half).add("hit_ratio_at_twice_size", twice);
  }
  return object.add("bytes", bytes)
      .add("sampled", stats.entry_stats.coverage.share())
      .add("sizes", bins_json(stats.entry_stats.sizes))
      .add("ttls", bins_json(stats.entry_stats.ttls))
      .add("types", bins_json(stats.entry_stats.types))
      .add("spaces", spaces)
      .add("server", stats.server.has_value())
      .add("clients", clients);
}

std::string with_spaces(std::string_view key) {
  std::string text(key);
  std::replace(text.begin(), text.end(), '_', ' ');
  return text;
}

void print_summary(const Stats& stats, const Context& context) {
  using enum arena::Counter;
  Output& out = context.out;
  out.line("{:<16}{}, {}, {} on huge pages", "arena", program::printable(context.directory.arena()),
           format_size(stats.arena_bytes), format_size(stats.hugepage_bytes));
  out.line("{:<16}{}", "server",
           stats.server ? out.paint(Style::green, "running") + ", version " + version_text(stats.server->announcement)
                        : out.paint(Style::red, "not answering; the counts are as it left them"));
  out.line("{:<16}{}", "entries", count_text(stats.entries));
  out.line("{:<16}{}", "hit ratio", percent_text(stats.count(hits), stats.count(hits) + stats.count(misses)));
  for (std::size_t i = 0; i < stats.counters.size(); ++i) {
    if (arena::kCounterNames[i].starts_with(kCausePrefix)) continue;
    out.line("{:<16}{}", with_spaces(arena::kCounterNames[i]), count_text(stats.counters[i]));
  }
}

void print_estimates(const Stats& stats, Output& out) {
  if (!stats.estimates) return;
  out.line("\n{}", out.paint(Style::bold, fmt::format("{:<16}{:>11} {:>7}", "Recent hit ratio", "size", "hits")));
  constexpr std::array<std::string_view, arena::kEstimatedSizes.size()> kLabels = {"at half", "as it is", "at twice"};
  for (std::size_t i = 0; i < kLabels.size(); ++i) {
    const auto bytes = static_cast<std::uint64_t>(arena::kEstimatedSizes[i] * static_cast<double>(stats.arena_bytes));
    out.line("{:<16}{:>11} {:>6.1f}%", kLabels[i], format_size(bytes), 100 * (*stats.estimates)[i]);
  }
}

void print_misses(const Stats& stats, Output& out) {
  using enum arena::Counter;
  const std::uint64_t total =
      stats.count(misses_never_seen) + stats.count(misses_expired) + stats.count(misses_evicted);
  if (total == 0) return;
  out.line("\n{}", out.paint(Style::bold, fmt::format("{:<16}{:>11} {:>7}", "Cause of a miss", "misses", "share")));
  for (const arena::Counter cause : {misses_never_seen, misses_expired, misses_evicted}) {
    const std::string_view name = arena::kCounterNames[static_cast<unsigned>(cause)].substr(kCausePrefix.size());
    out.line("{}",
             trim(fmt::format("{:<16}{:>11} {:>7}  {}", with_spaces(name), count_text(stats.count(cause)),
                              percent_text(stats.count(cause), total), bar(stats.count(cause), total, kBarWidth))));
  }
}

void print_parts(const Stats& stats, Output& out) {
  out.line("\n{}",
           out.paint(Style::bold, fmt::format("{:<16}{:>11} {:>7} {:>9}", "Bytes", "size", "share", "an entry")));
  for (const auto& [key, bytes] : stats.parts) {
    const bool is_cost = stats.entries > 0 && key != "free";
    const std::string each =
        is_cost ? fmt::format("{:.1f}", static_cast<double>(bytes) / static_cast<double>(stats.entries)) : "-";
    out.line("{}",
             trim(fmt::format("{:<16}{:>11} {:>7} {:>9}  {}", with_spaces(key), format_size(bytes),
                              percent_text(bytes, stats.arena_bytes), each, bar(bytes, stats.arena_bytes, kBarWidth))));
  }
}

template <typename Label>
void print_histogram(std::string_view title, std::span<const Bin> bins, Output& out, const Label& label) {
  const std::uint64_t total = std::accumulate(bins.begin(), bins.end(), std::uint64_t{0},
                                              [](auto sum, const Bin& bin) { return sum + bin.entries; });
  if (total == 0) return;
  out.line("\n{}", out.paint(Style::bold, fmt::format("{:<16}{:>11} {:>7}", title, "entries", "share")));
  for (const Bin& bin : bins) {
    if (bin.entries == 0) continue;
    out.line("{}", trim(fmt::format("{:<16}{:>11} {:>7}  {}", label(bin.label), count_text(bin.entries),
                                    percent_text(bin.entries, total), bar(bin.entries, total, kBarWidth))));
  }
}

void print_histograms(const EntryStats& entry_stats, Output& out) {
  constexpr std::size_t kMaxTypes = 10;
  print_histogram("Size", entry_stats.sizes, out,
                  [](const std::string& most) { return "to " + format_size(std::stoul(most)); });
  print_histogram("TTL left", entry_stats.ttls, out, [](const std::string& most) {
    return most == "0" ? "stale" : "to " + duration_text(parse_ttl(most));
  });
  std::vector<Bin> types = entry_stats.types;
  for (; types.size() > kMaxTypes; types.pop_back()) {
    types[kMaxTypes - 1] = {"others", types[kMaxTypes - 1].entries + types.back().entries};
  }
  print_histogram("Type", types, out, [](const std::string& type) { return type; });
  print_histogram("Space", entry_stats.spaces, out, program::printable);
  if (!entry_stats.coverage.is_whole()) {
    out.line("\nThe histograms and the first four sizes come from a sample of {}; --full counts all.",
             percent_text(entry_stats.coverage.shards_read, entry_stats.coverage.shard_count));
  }
}

void print_clients(const std::vector<arena::AnnouncedClient>& clients, Output& out) {
  constexpr std::string_view kRow = "{:<16}{:>8} {:>6} {:>13} {:>11} {:>11} {:>8} {:>10}  {}";
  if (clients.empty()) return out.line("\nNo client is attached.");
  out.line("\n{}", out.paint(Style::bold, fmt::format(kRow, "Client", "pid", "uid", "hits", "misses", "inserts",
                                                      "dropped", "queued", "version")));
  std::uint64_t ring_bytes = 0;
  for (const auto& [client, announcement] : clients) {
    out.line(kRow, program::printable(client_name(client)), client.pid, client.uid, count_text(client.hits),
             count_text(client.misses), count_text(client.inserts), count_text(client.dropped_inserts),
             format_size(client.queued_bytes), version_text(announcement));
    ring_bytes += client.ring_bytes;
  }
  out.line("Their rings take {}, on top of the arena.", format_size(ring_bytes));
}

}  // namespace

Exit run_stats(const Context& context, bool full) {
  Stats stats;
  show_time_during("counting", [&] { stats = gather_stats(context.directory, full); });
  if (context.json) {
    context.out.line(stats_json(stats));
    return Exit::yes;
  }
  print_summary(stats, context);
  print_misses(stats, context.out);
  print_estimates(stats, context.out);
  print_parts(stats, context.out);
  print_histograms(stats.entry_stats, context.out);
  if (stats.server) print_clients(stats.server->clients, context.out);
  return Exit::yes;
}

}  // namespace larder::cli
