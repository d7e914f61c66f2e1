#include <algorithm>

#include "arena/mapping.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/daemon/units.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/commands/server_link.hpp"
#include "client/cli/commands/top_frame.hpp"
#include "client/cli/terminal/screen.hpp"

namespace larder::cli {
namespace {

using Clock = std::chrono::steady_clock;

// These limits let the first frame appear within a second, whatever the size of the arena.
constexpr std::chrono::milliseconds kHeatSearchTime{450};
constexpr std::chrono::milliseconds kFirstRateTime{200};
constexpr std::uint64_t kZoneSampleEntries = 50'000;

constexpr std::size_t kPrintedRows = 10;
constexpr WindowSize kPrintedSize{.rows = 100, .columns = 100};
// On a wider screen, a name would lie too far from its numbers.
constexpr unsigned kMostColumns = 120;

class Monitor {
 public:
  explicit Monitor(const arena::CacheDir& directory)
      : directory_(directory), mapped_(arena::MappedArena::open(directory)) {
    last_ = read_counters();
  }

  // Asks the resolvers and walks the arena, which is the slow part of making a frame. The text shows the hottest names
  // only if no resolver knows better, so they are not always looked for.
  void sample(std::size_t rows, bool needs_hottest, Clock::time_point started_at) {
    frame_.resolvers = ResolverActivity::of(report::ask_resolvers(directory_));
    if (!mapped_.mapping.is_at(directory_.arena())) mapped_ = arena::MappedArena::open(directory_);
    const arena::Arena& arena = mapped_.arena;
    const Time now = current_time();
    ZoneTally tally;
    frame_.zone_coverage = walk(arena, {kZoneSampleEntries}, [&](const arena::Walker::Visit& visit) {
      if (const auto cached = CachedAnswer::decode(arena, visit.entry, visit.offset, now)) tally.add(*cached, now);
    });
    frame_.all_zones = tally.total();
    frame_.zones = tally.largest(rows);
    if (!needs_hottest && frame_.resolvers.answered != 0) return;
    frame_.name_coverage = names_.search(arena, WalkLimit::until(started_at + kHeatSearchTime));
    frame_.hottest = names_.hottest(rows);
  }

  const TopFrame& finish_frame() {
    const CounterReading reading = read_counters();
    frame_.seconds = std::chrono::duration<double>(reading.time - last_.time).count();
    for (std::size_t i = 0; i < reading.counts.size(); ++i) {
      frame_.counts[i] = reading.counts[i] - std::min(reading.counts[i], last_.counts[i]);
    }
    last_ = reading;
    frame_.arena_bytes = mapped_.arena.geometry().arena_bytes;
    frame_.usage = arena::measure_usage(mapped_.arena);
    return frame_;
  }

 private:
  struct CounterReading {
    Clock::time_point time;
    TopFrame::Counts counts;
  };

  CounterReading read_counters() {
    frame_.has_server = poll_server(directory_).has_value();
    CounterReading reading{Clock::now()};
    for (std::size_t i = 0; i < reading.counts.size(); ++i)
      reading.counts[i] = mapped_.arena.header().count(TopFrame::kCounters[i]);
    return reading;
  }

  const arena::CacheDir& directory_;
  arena::MappedArena mapped_;
  HotNames names_;
  TopFrame frame_;
  CounterReading last_{};
};

// The last line stays empty, so that the screen does not scroll. So does the last column, since some terminals erase it
// along with the rest of a line.
WindowSize live_size() noexcept {
  const WindowSize window = WindowSize::now();
  return {window.rows - 1, std::min(window.columns - 1, kMostColumns)};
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
    WindowSize size = is_live ? live_size() : kPrintedSize;
    if (context.out.is_terminal()) size.columns = live_size().columns;
    const std::size_t rows = is_live ? size.rows : kPrintedRows;
    monitor.sample(rows, context.json, shown == 0 ? due_at : Clock::now());
    if (shown == 0 && !screen.wait_until(Clock::now() + kFirstRateTime)) break;
    const TopFrame& frame = monitor.finish_frame();
    screen.show(context.json ? frame_json(frame, rows).text() + '\n'
                             : (shown == 0 || is_live ? "" : "\n") + frame_text(frame, size, rows, context.out));
    due_at = std::max(due_at + interval, Clock::now() + Clock::duration(interval) / 2);
  }
  return Exit::yes;
}

}  // namespace larder::cli
