#include <algorithm>

#include "arena/mapping.hpp"
#include "arena/support/daemon/units.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/text/fields.hpp"

namespace larder::cli {
namespace {

using arena::SegmentState;

// Holds a copy of one row of the segment table. larderd updates the fields one by one, so the copy is adjusted to make
// them consistent.
struct SegmentView {
  SegmentState state = SegmentState::free;
  std::uint32_t filled_bytes = 0;
  std::uint32_t live_bytes = 0;
  std::uint32_t expired_bytes = 0;
  std::uint32_t entries = 0;
  Seconds age = 0;

  [[nodiscard]] std::uint32_t dead_bytes() const noexcept { return filled_bytes - live_bytes - expired_bytes; }
  [[nodiscard]] bool is_in_use() const noexcept { return state != SegmentState::free && state != SegmentState::tables; }
};

std::vector<SegmentView> view_segments(const arena::Arena& arena) {
  const Time now = current_time();
  std::vector<SegmentView> views(arena.geometry().segment_count);
  for (arena::SegmentId id = 0; id < views.size(); ++id) {
    const arena::SegmentRow& row = arena.row(id);
    SegmentView& view = views[id];
    view.state = id < arena.geometry().first_segment ? SegmentState::tables : row.state.load();
    if (!view.is_in_use()) continue;
    view.filled_bytes = row.filled_bytes;
    const std::uint32_t named_bytes = std::min(row.live_bytes.load(), view.filled_bytes);
    view.expired_bytes = std::min(row.expired_bytes.load(), named_bytes);
    view.live_bytes = named_bytes - view.expired_bytes;
    view.entries = row.entries;
    view.age = now - std::min(now, row.opened_at.load());
  }
  return views;
}

JsonObject segments_json(const std::vector<SegmentView>& views, const arena::Geometry& geometry) {
  std::vector<JsonObject> rows;
  rows.reserve(views.size());
  for (const SegmentView& view : views) {
    rows.push_back(JsonObject()
                       .add("segment", rows.size())
                       .add("state", arena::state_name(view.state))
                       .add("filled_bytes", view.filled_bytes)
                       .add("live_bytes", view.live_bytes)
                       .add("expired_bytes", view.expired_bytes)
                       .add("dead_bytes", view.dead_bytes())
                       .add("entries", view.entries)
                       .add("age", view.age));
  }
  return JsonObject().add("segment_bytes", geometry.segment_bytes()).add("segments", rows);
}

void print_segment_table(const std::vector<SegmentView>& views, const arena::Geometry& geometry, Output& out) {
  constexpr std::string_view kRow = "{:>11}  {:<9} {:>6} {:>10} {:>10} {:>10} {:>8} {:>7}";
  out.line("{}", out.paint(Style::bold,
                           fmt::format(kRow, "segment", "state", "fill", "live", "expired", "dead", "entries", "age")));
  for (std::size_t id = 0; id < views.size(); ++id) {
    const SegmentView& view = views[id];
    if (view.is_in_use()) {
      out.line(kRow, id, arena::state_name(view.state), percent_text(view.filled_bytes, geometry.segment_capacity()),
               program::format_size(view.live_bytes), program::format_size(view.expired_bytes),
               program::format_size(view.dead_bytes()), count_text(view.entries), duration_text(view.age));
      continue;
    }
    const std::size_t first = id;
    while (id + 1 < views.size() && views[id + 1].state == view.state) ++id;
    out.line("{:>11}  {}", first == id ? std::to_string(id) : fmt::format("{}-{}", first, id),
             arena::state_name(view.state));
  }
}

std::string map_cell(SegmentState state, bool is_mostly_live, const Output& out) {
  switch (state) {
    case SegmentState::free: return out.paint(Style::dim, ".");
    case SegmentState::probation: return out.paint(Style::yellow, is_mostly_live ? "P" : "p");
    case SegmentState::main: return out.paint(Style::green, is_mostly_live ? "M" : "m");
    case SegmentState::index: return out.paint(Style::blue, is_mostly_live ? "I" : "i");
    case SegmentState::tables: return out.paint(Style::magenta, "T");
  }
  return out.paint(Style::red, "?");
}

void print_segment_map(const std::vector<SegmentView>& views, const arena::Geometry& geometry, Output& out) {
  constexpr std::size_t kLabelWidth = 8;
  const std::size_t width =
      std::bit_floor(std::max<std::size_t>(WindowSize::now().columns, 16 + kLabelWidth) - kLabelWidth);
  out.line("{}", out.paint(Style::bold, fmt::format("{} segments of {}", count_text(views.size()),
                                                    program::format_size(geometry.segment_bytes()))));
  for (std::size_t first = 0; first < views.size(); first += width) {
    std::string cells;
    for (const SegmentView& view : std::span(views).subspan(first, std::min(width, views.size() - first))) {
      cells += map_cell(view.state, view.live_bytes >= geometry.segment_capacity() / 4 * 3, out);
    }
    out.line("{:>6}  {}", first, cells);
  }
  std::string legend;
  for (const auto state :
       {SegmentState::tables, SegmentState::index, SegmentState::probation, SegmentState::main, SegmentState::free}) {
    legend += fmt::format("{} {}  ", map_cell(state, true, out), arena::state_name(state));
  }
  out.line("{}(lower case: under 75% live)", legend);
}

}  // namespace

Exit run_segments(const Context& context) {
  const auto [mapping, arena] = arena::MappedArena::open(context.directory);
  const std::vector<SegmentView> views = view_segments(arena);
  if (context.json) {
    context.out.line(segments_json(views, arena.geometry()));
  } else {
    print_segment_table(views, arena.geometry(), context.out);
    context.out.write("\n");
    print_segment_map(views, arena.geometry(), context.out);
  }
  return Exit::yes;
}

}  // namespace larder::cli
