#include <algorithm>

#include "arena/mapping.hpp"
#include "arena/scan/usage.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/units.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/commands/server_link.hpp"
#include "client/cli/inspect/hot_names.hpp"
#include "client/cli/inspect/zone_usage.hpp"
#include "client/cli/terminal/screen.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/words.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {
namespace {

using Clock = std::chrono::steady_clock;

// These limits let the first frame appear within a second, whatever the size of the arena.
constexpr std::chrono::milliseconds kHeatSearchTime{450};
constexpr std::chrono::milliseconds kFirstRateTime{200};
constexpr std::uint64_t kZoneSampleEntries = 50'000;

constexpr std::array<arena::Counter, 4> kRatedCounters = {arena::Counter::hits, arena::Counter::misses,
                                                          arena::Counter::inserts, arena::Counter::evictions};

struct CounterReading {
  Clock::time_point time;
  std::array<std::uint64_t, kRatedCounters.size()> counts{};
};

struct Frame {
  struct Zone {
    ZoneUsage load;
    bool flooded;
  };

  bool has_server = false;
  std::uint64_t arena_bytes = 0;
  arena::Usage usage;
  double seconds = 0;
  std::array<std::uint64_t, kRatedCounters.size()> counts{};  // Each counter grew by this much during `seconds`.
  Coverage name_coverage;
  std::vector<HotName> hottest;
  std::vector<HotName> rising;
  Coverage zone_coverage;
  ZoneUsage all_zones;
  std::vector<Zone> zones;

  [[nodiscard]] double rate(std::size_t counter) const noexcept {
    return static_cast<double>(counts[counter]) / seconds;
  }
  [[nodiscard]] std::uint64_t hits() const noexcept { return counts[0]; }
  [[nodiscard]] std::uint64_t lookups() const noexcept { return counts[0] + counts[1]; }
};

class Monitor {
 public:
  explicit Monitor(const arena::CacheDir& directory)
      : directory_(directory), mapped_(arena::MappedArena::open(directory)) {
    last_ = read_counters();
  }

  // Walks the arena for the largest zones and the hottest names, which is the slow part of making a frame.
  void sample_arena(std::size_t rows, Clock::time_point started_at) {
    if (!mapped_.mapping.is_at(directory_.arena())) mapped_ = arena::MappedArena::open(directory_);
    const arena::Arena& arena = mapped_.arena;
    const Time now = current_time();
    ZoneTally tally;
    frame_.zone_coverage = walk(arena, {kZoneSampleEntries}, [&](const arena::Walker::Visit& visit) {
      if (const auto cached = CachedAnswer::decode(arena, visit.entry, visit.offset, now)) tally.add(*cached, now);
    });
    frame_.all_zones = tally.total();
    frame_.zones.clear();
    for (const ZoneUsage& zone : tally.largest(rows)) {
      frame_.zones.push_back({zone, looks_flooded(zone, tally.total(), frame_.zone_coverage.share())});
    }
    frame_.name_coverage = names_.search(arena, WalkLimit::until(started_at + kHeatSearchTime));
  }

  const Frame& finish_frame(std::size_t rows) {
    const CounterReading reading = read_counters();
    frame_.seconds = std::chrono::duration<double>(reading.time - last_.time).count();
    for (std::size_t i = 0; i < reading.counts.size(); ++i) {
      frame_.counts[i] = reading.counts[i] - std::min(reading.counts[i], last_.counts[i]);
    }
    last_ = reading;
    frame_.arena_bytes = mapped_.arena.geometry().arena_bytes;
    frame_.usage = arena::measure_usage(mapped_.arena);
    names_.update_heat(mapped_.arena);
    frame_.hottest = names_.hottest(rows);
    frame_.rising = names_.rising(rows);
    return frame_;
  }

 private:
  CounterReading read_counters() {
    frame_.has_server = poll_server(directory_).has_value();
    CounterReading reading{Clock::now()};
    for (std::size_t i = 0; i < reading.counts.size(); ++i)
      reading.counts[i] = mapped_.arena.header().count(kRatedCounters[i]);
    return reading;
  }

  const arena::CacheDir& directory_;
  arena::MappedArena mapped_;
  HotNames names_;
  Frame frame_;
  CounterReading last_;
};

std::string_view rated_name(std::size_t i) noexcept {
  return arena::kCounterNames[static_cast<unsigned>(kRatedCounters[i])];
}

std::vector<JsonObject> hot_names_json(const std::vector<HotName>& names) {
  std::vector<JsonObject> objects;
  for (const HotName& name : names) {
    JsonObject& object =
        objects.emplace_back().add("name", dns::name_text(text_bytes(name.name))).add("type", type_text(name.type));
    if (!name.tag.empty()) object.add_bytes("tag", name.tag);
    object.add("hits", name.hits).add("rate", name.rate);
  }
  return objects;
}

JsonObject frame_json(const Frame& frame) {
  JsonObject rates;
  for (std::size_t i = 0; i < frame.counts.size(); ++i) rates.add(rated_name(i), frame.rate(i));
  std::vector<JsonObject> zones;
  for (const auto& [load, flooded] : frame.zones) {
    const Coverage& coverage = frame.zone_coverage;
    zones.emplace_back()
        .add("name", dns::name_text(text_bytes(load.name)))
        .add("entries", coverage.scale(load.entries))
        .add("bytes", coverage.scale(load.bytes))
        .add("new", coverage.scale(load.recent))
        .add("unused", coverage.scale(load.unused))
        .add("denials", coverage.scale(load.denials))
        .add("flood", flooded);
  }
  JsonObject object;
  object.add("entries", frame.usage.entries).add("server", frame.has_server).add("rates", rates);
  if (frame.lookups() > 0)
    object.add("hit_ratio", static_cast<double>(frame.hits()) / static_cast<double>(frame.lookups()));
  return object.add("zones", zones)
      .add("zones_sampled", frame.zone_coverage.share())
      .add("hottest", hot_names_json(frame.hottest))
      .add("rising", hot_names_json(frame.rising))
      .add("names_sampled", frame.name_coverage.share());
}

std::string table_heading(std::string_view columns, const Coverage& coverage, const Output& out) {
  const std::string sample = fmt::format(" (a sample of {})", percent_text(coverage.shards_read, coverage.shard_count));
  return fmt::format("\n{}{}\n", out.paint(Style::bold, columns), coverage.is_whole() ? "" : sample);
}

std::string zones_text(const Frame& frame, const Output& out) {
  constexpr std::string_view kRow = "{:>10} {:>6} {:>10} {:>6} {:>6} {:>7}  {}";
  const Coverage& coverage = frame.zone_coverage;
  std::string text = table_heading(
      fmt::format(kRow, "size", "share", "entries", "new", "unused", "denials", "Largest zones"), coverage, out);
  for (const auto& [load, flooded] : frame.zones) {
    const std::string row =
        fmt::format(kRow, program::format_size(coverage.scale(load.bytes)),
                    percent_text(load.bytes, frame.all_zones.bytes), count_text(coverage.scale(load.entries)),
                    percent_text(load.recent, load.entries), percent_text(load.unused, load.entries),
                    percent_text(load.denials, load.entries), dns::name_text(text_bytes(load.name)));
    text += (flooded ? out.paint(Style::red, row + "  FLOOD?") : row) + '\n';
  }
  return text;
}

std::string hot_names_text(std::string_view title, const std::vector<HotName>& names, const Coverage& coverage,
                           const Output& out) {
  constexpr std::string_view kRow = "{:>13} {:>9}  {}";
  std::string text = table_heading(fmt::format(kRow, "about hits", "a second", title), coverage, out);
  for (const HotName& name : names) {
    text +=
        fmt::format(kRow, count_text(name.hits), name.rate > 0 ? count_text(std::llround(std::ceil(name.rate))) : "-",
                    question_text(name.name, name.type) + (name.tag.empty() ? "" : " tag=" + quote(name.tag)));
    text += '\n';
  }
  return names.empty() ? text + fmt::format(kRow, "", "", "none\n") : text;
}

std::string frame_text(const Frame& frame, const Output& out) {
  std::string text =
      fmt::format("{} in {}, {} free; hit ratio {}{}\n", entries_text(frame.usage.entries),
                  program::format_size(frame.arena_bytes), percent_text(frame.usage.free_bytes, frame.arena_bytes),
                  out.paint(Style::bold, percent_text(frame.hits(), frame.lookups())),
                  frame.has_server ? "" : out.paint(Style::red, "; larderd is not answering"));
  text += "a second:";
  for (std::size_t i = 0; i < frame.counts.size(); ++i) {
    text += fmt::format("{} {} {}", i == 0 ? "" : ",", out.paint(Style::bold, count_text(std::llround(frame.rate(i)))),
                        rated_name(i));
  }
  return text + '\n' + zones_text(frame, out) +
         hot_names_text("Hottest names", frame.hottest, frame.name_coverage, out) +
         hot_names_text("Rising now", frame.rising, frame.name_coverage, out);
}

}  // namespace

Exit run_top(const Context& context, const TopOptions& options) {
  const std::chrono::seconds interval(program::parse_seconds(options.interval));
  if (interval.count() == 0 || interval > std::chrono::hours(24)) throw Error("--interval must be from 1s to 1d");
  const bool is_live = context.out.is_terminal() && !context.json && !options.frames;
  const unsigned frames = options.frames.value_or(is_live ? 0 : 1);

  Clock::time_point due_at = Clock::now();
  Monitor monitor(context.directory);
  Screen screen(context.out, is_live);
  for (unsigned shown = 0; frames == 0 || shown < frames; ++shown) {
    if (!screen.wait_until(due_at)) break;
    constexpr unsigned kOtherLines = 9;
    const std::size_t rows = is_live ? (std::max(WindowSize::now().rows, kOtherLines + 3) - kOtherLines) / 3 : 10;
    monitor.sample_arena(rows, shown == 0 ? due_at : Clock::now());
    if (shown == 0 && !screen.wait_until(Clock::now() + kFirstRateTime)) break;
    const Frame& frame = monitor.finish_frame(rows);
    screen.show(context.json ? frame_json(frame).text() + '\n'
                             : (shown == 0 || is_live ? "" : "\n") + frame_text(frame, context.out));
    due_at = std::max(due_at + interval, Clock::now() + Clock::duration(interval) / 2);
  }
  return Exit::yes;
}

}  // namespace larder::cli
