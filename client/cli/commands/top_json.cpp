#include "client/cli/commands/top_frame.hpp"
#include "client/cli/text/fields.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cli {
namespace {

// Returns an object for each of the first rows, which `fill(object, row)` fills in.
template <typename Row, typename Fill>
std::vector<JsonObject> rows_json(const std::vector<Row>& rows, std::size_t most_rows, const Fill& fill) {
  std::vector<JsonObject> objects(std::min(rows.size(), most_rows));
  for (std::size_t i = 0; i < objects.size(); ++i) fill(objects[i], rows[i]);
  return objects;
}

JsonObject& add_question(JsonObject& object, std::string_view name, dns::Type type, std::string_view tag) {
  object.add("name", name).add("type", type_text(type));
  return tag.empty() ? object : object.add_bytes("tag", tag);
}

JsonObject resolvers_json(const ResolverActivity& all, std::size_t most_rows) {
  const auto fill_zone = [](JsonObject& object, const report::FailingZone& zone) {
    object.add("name", zone.name).add("failures", zone.failures).add("ede", zone.error);
    object.add("flood", looks_flooded(zone));
  };
  const auto fill_upstream = [](JsonObject& object, const report::Upstream& upstream) {
    object.add("address", upstream.address).add("up", !upstream.is_down);
    object.add("queries", upstream.queries).add("failures", upstream.failures);
    if (upstream.responses > 0) object.add("latency_ms", 1000 * upstream.latency / upstream.responses);
  };
  const auto fill_client = [](JsonObject& object, const report::BusyClient& client) {
    object.add("address", client.address).add("queries", client.queries).add("failures", client.failures);
  };
  JsonObject object;
  object.add("count", all.answered).add("silent", all.silent).add("seconds", all.seconds);
  object.add("queries", all.queries).add("failures", all.failures).add("blocked", all.blocked);
  object.add("pending_misses", all.pending_misses);
  object.add("failing_zones", rows_json(all.failing_zones, most_rows, fill_zone));
  object.add("upstreams", rows_json(all.upstreams, all.upstreams.size(), fill_upstream));
  if (all.shows_clients) object.add("clients", rows_json(all.clients, most_rows, fill_client));
  return object;
}

}  // namespace

JsonObject frame_json(const TopFrame& frame, std::size_t most_rows) {
  const ResolverActivity& resolvers = frame.resolvers;
  const auto fill_zone = [&](JsonObject& object, const ZoneUsage& zone) {
    const Coverage& coverage = frame.zone_coverage;
    object.add("name", dns::name_text(text_bytes(zone.name)))
        .add("entries", coverage.scale(zone.entries))
        .add("bytes", coverage.scale(zone.bytes))
        .add("new", coverage.scale(zone.recent))
        .add("unused", coverage.scale(zone.unused))
        .add("denials", coverage.scale(zone.denials))
        .add("flood", looks_flooded(zone, frame.all_zones, coverage.share()));
  };
  const auto fill_hot = [&](JsonObject& object, const HotName& hot) {
    const std::string name = dns::name_text(text_bytes(hot.name));
    const auto busy = std::ranges::find_if(resolvers.names, [&](const TaggedName& each) {
      return each.name == name && static_cast<dns::Type>(each.type) == hot.type && each.tag == hot.tag;
    });
    add_question(object, name, hot.type, hot.tag).add("hits", hot.hits);
    object.add("rate", busy != resolvers.names.end() ? busy->queries : 0.0);
  };
  const auto fill_busy = [&](JsonObject& object, const TaggedName& busy) {
    add_question(object, busy.name, static_cast<dns::Type>(busy.type), busy.tag);
    object.add("hits", std::llround(busy.hits * resolvers.seconds)).add("rate", busy.queries);
  };

  JsonObject rates;
  for (std::size_t i = 0; i < frame.counts.size(); ++i)
    rates.add(arena::kCounterNames[static_cast<unsigned>(TopFrame::kCounters[i])], frame.rate(i));
  JsonObject object;
  object.add("entries", frame.usage.entries).add("server", frame.has_server).add("rates", rates);
  if (frame.lookups() > 0)
    object.add("hit_ratio", static_cast<double>(frame.hits()) / static_cast<double>(frame.lookups()));
  object.add("zones", rows_json(frame.zones, most_rows, fill_zone))
      .add("zones_sampled", frame.zone_coverage.share())
      .add("hottest", rows_json(frame.hottest, most_rows, fill_hot))
      .add("rising", rows_json(resolvers.names, most_rows, fill_busy))
      .add("names_sampled", frame.name_coverage.share());
  if (resolvers.answered + resolvers.silent != 0) object.add("resolvers", resolvers_json(resolvers, most_rows));
  return object;
}

}  // namespace larder::cli
