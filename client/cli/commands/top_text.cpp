#include "arena/support/daemon/units.hpp"
#include "client/cli/commands/top_frame.hpp"
#include "client/cli/terminal/table.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/words.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {
namespace {

constexpr std::string_view kFloodMark = "  FLOOD?";

std::string rate_text(double rate) {
  return rate > 0 && rate < 9.95 ? fmt::format("{:.1f}", rate) : count_text(std::llround(rate));
}

std::string share_text(double part, double whole) {
  return whole > 0 ? fmt::format("{:.0f}%", 100 * std::min(part / whole, 1.0)) : "-";
}

std::string tag_text(const std::string& tag) { return tag.empty() ? "" : " tag=" + quote(tag); }

std::string sampled_title(const std::string& title, const Coverage& coverage) {
  if (coverage.is_whole()) return title;
  return fmt::format("{} (a sample of {})", title, percent_text(coverage.shards_read, coverage.shard_count));
}

Table upstreams_table(const ResolverActivity& all) {
  Table table{.columns = {{"Upstreams"}, {"state", 8}, {"queries/s", 12}, {"timeouts/s", 12}, {"latency", 12}}};
  for (const report::Upstream& each : all.upstreams) {
    std::string name = each.address;
    if (each.zone != "." || each.zone_count > 1) name += " for " + each.zone;
    if (each.zone_count > 1) name += fmt::format(" and {} more", each.zone_count - 1);
    table.rows.push_back({{name, each.is_down ? "down" : "up", rate_text(each.queries), rate_text(each.failures),
                           each.responses > 0 ? fmt::format("{:.1f} ms", 1000 * each.latency / each.responses) : "-"},
                          each.is_down ? Style::red : Style::plain});
  }
  return table;
}

Table failing_zones_table(const ResolverActivity& all) {
  Table table{.columns = {{"Failing zones"}, {"cause", 24}, {"failed/s", 12}, {"distinct", 12}}};
  for (const report::FailingZone& zone : all.failing_zones) {
    const bool is_flooded = looks_flooded(zone);
    table.rows.push_back({{zone.name + std::string(is_flooded ? kFloodMark : ""), cause_text(zone),
                           rate_text(zone.failures), share_text(zone.new_names, zone.failures)},
                          is_flooded ? Style::red : Style::yellow});
  }
  return table;
}

Table busiest_names_table(const ResolverActivity& all) {
  Table table{.columns = {{"Busiest names", 23}, {"queries/s", 11}, {"hits", 6}}};
  if (all.queries > 0) table.if_empty = "none stands out";
  for (const TaggedName& each : all.names) {
    table.rows.push_back({{each.name + ' ' + type_text(static_cast<dns::Type>(each.type)) + tag_text(each.tag),
                           rate_text(each.queries), share_text(each.hits, each.queries)}});
  }
  return table;
}

Table clients_table(const ResolverActivity& all) {
  Table table{.columns = {{"Busiest clients", 16}, {"queries/s", 11}, {"failed", 8}}, .joins_previous = true};
  if (all.queries > 0) table.if_empty = "none stands out";
  for (const report::BusyClient& each : all.clients) {
    table.columns.front().width = std::max(table.columns.front().width, each.address.size());
    table.rows.push_back({{each.address, rate_text(each.queries), share_text(each.failures, each.queries)},
                          each.failures * 2 > each.queries ? Style::red : Style::plain});
  }
  return table;
}

// A count of hits may be off by a factor of two or three, so only its nearest power of ten is shown.
Table hottest_names_table(const TopFrame& frame) {
  Table table{.columns = {{sampled_title("Hottest names", frame.name_coverage)}, {"hits, to a power of ten", 25}}};
  for (const HotName& each : frame.hottest) {
    const double magnitude = std::pow(10, std::round(std::log10(static_cast<double>(each.hits))));
    table.rows.push_back(
        {{question_text(each.name, each.type) + tag_text(each.tag), count_text(std::llround(magnitude))}});
  }
  return table;
}

Table largest_zones_table(const TopFrame& frame) {
  const Coverage& coverage = frame.zone_coverage;
  Table table{.columns = {{sampled_title("Largest zones", coverage)},
                          {"size", 10},
                          {"entries", 11},
                          {"new", 7},
                          {"unused", 8},
                          {"denials", 9}}};
  for (const ZoneUsage& zone : frame.zones) {
    const bool is_flooded = looks_flooded(zone, frame.all_zones, coverage.share());
    const auto share = [&](std::uint64_t part) {
      return share_text(static_cast<double>(part), static_cast<double>(zone.entries));
    };
    table.rows.push_back({{dns::name_text(text_bytes(zone.name)).append(is_flooded ? kFloodMark : ""),
                           program::format_size(coverage.scale(zone.bytes)), count_text(coverage.scale(zone.entries)),
                           share(zone.recent), share(zone.unused), share(zone.denials)},
                          is_flooded ? Style::red : Style::plain});
  }
  return table;
}

std::string title_text(std::string_view title, const Output& out) {
  return out.paint(Style::bold, out.paint(Style::blue, fmt::format("{:<10}", title)));
}

std::string cache_lines(const TopFrame& frame, const Output& out) {
  std::string text = fmt::format("{}{} in {}, {} free; hit ratio {}{}\n{:<10}", title_text("Cache", out),
                                 entries_text(frame.usage.entries), program::format_size(frame.arena_bytes),
                                 percent_text(frame.usage.free_bytes, frame.arena_bytes),
                                 out.paint(Style::bold, percent_text(frame.hits(), frame.lookups())),
                                 frame.has_server ? "" : out.paint(Style::red, "; larderd is not answering"), "");
  for (std::size_t i = 0; i < frame.counts.size(); ++i) {
    text +=
        fmt::format("{}{} {}/s", i == 0 ? "" : ", ", out.paint(Style::bold, count_text(std::llround(frame.rate(i)))),
                    arena::kCounterNames[static_cast<unsigned>(TopFrame::kCounters[i])]);
  }
  return text + '\n';
}

std::string resolver_line(const ResolverActivity& all, const Output& out) {
  std::string text = title_text(all.answered + all.silent > 1 ? "Resolvers" : "Resolver", out);
  if (all.silent != 0) text += out.paint(Style::red, fmt::format("{} not answering", all.silent));
  if (all.answered == 0) return text + (all.silent == 0 ? out.paint(Style::dim, "none reports") : "") + '\n';
  return fmt::format("{}{}{} queries/s, {} failed/s, {} blocked/s over {:.0f} s; {} pending\n", text,
                     all.silent != 0 ? "; " : "", out.paint(Style::bold, rate_text(all.queries)),
                     out.paint(Style::bold, rate_text(all.failures)), out.paint(Style::bold, rate_text(all.blocked)),
                     all.seconds, out.paint(Style::bold, count_text(all.pending_misses)));
}

}  // namespace

std::string frame_text(const TopFrame& frame, WindowSize size, std::size_t most_rows, const Output& out) {
  const ResolverActivity& resolvers = frame.resolvers;
  std::vector<Table> tables;
  if (resolvers.answered != 0) {
    tables = {upstreams_table(resolvers), failing_zones_table(resolvers), busiest_names_table(resolvers)};
    if (resolvers.shows_clients) tables.push_back(clients_table(resolvers));
  } else {
    tables = {hottest_names_table(frame)};
  }
  tables.push_back(largest_zones_table(frame));
  const std::string summary = cache_lines(frame, out) + resolver_line(resolvers, out);
  size.rows -= std::min(size.rows, static_cast<unsigned>(std::ranges::count(summary, '\n')));
  return summary + tables_text(tables, size, most_rows, out);
}

}  // namespace larder::cli
