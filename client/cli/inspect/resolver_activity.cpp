#include "client/cli/inspect/resolver_activity.hpp"

#include <algorithm>
#include <functional>
#include <tuple>

#include "client/cli/text/fields.hpp"

namespace larder::cli {
namespace {

constexpr double kFailuresForFlood = 50;

// Returns the row that has the same key as `row`, or else adds `row` and returns null.
template <typename Row, typename Key>
Row* find_or_add(std::vector<Row>& rows, const Row& row, const Key& key) {
  const auto found = std::ranges::find(rows, std::invoke(key, row), key);
  if (found != rows.end()) return &*found;
  rows.push_back(row);
  return nullptr;
}

void add_tables(const report::Report& report, ResolverActivity& all) {
  const auto question = [](const TaggedName& row) { return std::tie(row.name, row.type, row.tag); };
  for (const report::BusyName& name : report.traffic.names) {
    if (TaggedName* same = find_or_add(all.names, {name, report.tag}, question)) {
      same->queries += name.queries;
      same->hits += name.hits;
    }
  }
  for (const report::BusyClient& client : report.traffic.clients) {
    if (report::BusyClient* same = find_or_add(all.clients, client, &report::BusyClient::address)) {
      same->queries += client.queries;
      same->failures += client.failures;
    }
  }
  for (const report::FailingZone& zone : report.traffic.failing_zones) {
    if (report::FailingZone* same = find_or_add(all.failing_zones, zone, &report::FailingZone::name)) {
      if (zone.failures > same->failures) same->error = zone.error;
      same->failures += zone.failures;
      same->new_names += zone.new_names;
    }
  }
  for (const report::Upstream& upstream : report.upstreams) {
    if (report::Upstream* same = find_or_add(all.upstreams, upstream, &report::Upstream::address)) {
      same->is_down = same->is_down || upstream.is_down;
      same->queries += upstream.queries;
      same->failures += upstream.failures;
      same->responses += upstream.responses;
      same->latency += upstream.latency;
    }
  }
}

}  // namespace

ResolverActivity ResolverActivity::of(const std::vector<report::Resolver>& resolvers) {
  ResolverActivity all;
  for (const report::Resolver& resolver : resolvers) {
    using State = report::Resolver::State;
    if (resolver.state == State::silent || resolver.state == State::full) ++all.silent;
    if (resolver.state != State::answered) continue;
    const report::Report& report = resolver.report;
    ++all.answered;
    all.shows_clients = all.shows_clients || report.shows_clients;
    all.seconds = std::max(all.seconds, report.traffic.seconds);
    all.queries += report.traffic.queries;
    all.failures += report.traffic.failures;
    all.blocked += report.traffic.blocked;
    all.pending_misses += report.pending_misses;
    add_tables(report, all);
  }
  std::ranges::stable_sort(all.names, std::greater(), &TaggedName::queries);
  std::ranges::stable_sort(all.clients, std::greater(), &report::BusyClient::queries);
  std::ranges::stable_sort(all.failing_zones, std::greater(), &report::FailingZone::failures);
  std::ranges::stable_sort(all.upstreams, std::greater(),
                           [](const report::Upstream& row) { return std::pair(row.is_down, row.queries); });
  return all;
}

bool looks_flooded(const report::FailingZone& zone) noexcept {
  // When an upstream is down, everybody's names fail, and they gather under the root and the top-level domains.
  const bool is_top_level = zone.name.find('.') + 1 == zone.name.size();
  return !is_top_level && zone.failures >= kFailuresForFlood && zone.new_names >= 0.9 * zone.failures;
}

std::string cause_text(const report::FailingZone& zone) {
  const std::string_view name = extended_error_name(zone.error);
  return name.empty() ? "EDE " + std::to_string(zone.error) : std::string(name);
}

}  // namespace larder::cli
