#include "client/resolver/sources/routes.hpp"

#include "arena/support/daemon/log.hpp"
#include "client/lib/answers/subnet_rules.hpp"
#include "client/lib/answers/upstream_query.hpp"
#include "client/resolver/local/lower_name.hpp"

namespace larder::resolver {
namespace {

// Probes ask for HINFO because servers on the way may filter A and AAAA, or answer them from their own data.
constexpr dns::Type kProbeType = dns::Type::hinfo;
constexpr std::chrono::seconds kLoopPause(30);

std::string random_label() {
  const std::string text = fmt::format("larder-loop-{:016x}", random_seed());
  return static_cast<char>(text.size()) + text;
}

bool has_public_address(const Endpoint& endpoint) {
  return !Networks(dns::non_public_networks()).contains(endpoint.address);
}

std::string list_of(const Route& route, const std::string& prefix) {
  std::string text;
  for (const RouteTarget& target : route.targets) text += prefix + target.upstream->text + ' ';
  return text;
}

}  // namespace

bool Route::has_worked_since(Clock::time_point moment) const noexcept {
  return std::ranges::any_of(
      targets, [&](const RouteTarget& target) { return target.upstream->health->has_worked_since(moment); });
}

Routes::Routes(const Config& config, const Routes* previous) {
  std::size_t target_count = 0;
  for (const auto& [zone, upstreams] : config.forward) target_count += upstreams.endpoints.size();
  loops_ = SharedArray<LoopState>(target_count);

  for (const auto& [zone, upstreams] : config.forward) {
    by_zone_.emplace(zone, routes_.size());
    Route& route = routes_.emplace_back(Route{.zone = zone, .in_order = upstreams.in_order});
    route.is_public = !upstreams.endpoints.empty() && std::ranges::all_of(upstreams.endpoints, has_public_address);
    for (const Endpoint& endpoint : upstreams.endpoints) {
      route.targets.push_back({upstream_for(endpoint, previous), random_label(), &loops_[--target_count]});
    }
    route.upstreams_id = dns::upstreams_id(dns::canonical_upstreams(list_of(route, "")));
  }
}

std::string Routes::text() const {
  std::string text;
  for (const Route& route : routes_) {
    text += list_of(route, route.zone.size() == 1 ? "" : dns::name_text(text_bytes(route.zone)) + '=');
  }
  return dns::canonical_upstreams(text);
}

const Upstream* Routes::upstream_for(const Endpoint& endpoint, const Routes* previous) {
  const std::string text = endpoint.text();
  const auto find_in = [&](const Routes* routes) -> std::shared_ptr<const Upstream> {
    if (routes == nullptr) return nullptr;
    const auto found = std::ranges::find(routes->upstreams_, text, &Upstream::text);
    return found == routes->upstreams_.end() ? nullptr : *found;
  };
  if (const auto known = find_in(this)) return known.get();
  const auto kept = find_in(previous);
  upstreams_.push_back(kept ? kept
                            : std::make_shared<Upstream>(Upstream{endpoint, text, SharedArray<UpstreamHealth>()}));
  return upstreams_.back().get();
}

const Route* Routes::find(const dns::Query& query) const noexcept {
  if (routes_.size() == 1 && routes_[0].zone.size() == 1) return routes_.data();

  const LowerName name(query.name());
  const Route* own_zone = nullptr;
  for (Bytes suffix = name.bytes();; suffix = parent_of(suffix)) {
    if (const auto found = by_zone_.find(as_text(suffix)); found != by_zone_.end()) {
      // A zone's DS record lives in its parent (RFC 4035 section 4.2).
      if (query.type != dns::Type::ds || suffix.size() != query.name_bytes) return &routes_[found->second];
      own_zone = &routes_[found->second];
    }
    if (suffix.size() == 1) return own_zone;
  }
}

bool Routes::detect_loop(const dns::Query& query, Clock::time_point now) const {
  const Route* route = query.type == kProbeType ? find(query) : nullptr;
  if (route == nullptr) return false;
  const LowerName name(query.name());
  const auto target = std::ranges::find_if(
      route->targets, [&](const RouteTarget& p) { return name.view().starts_with(p.probe_label); });
  if (target == route->targets.end()) return false;

  const Bytes probed = parent_of(name.bytes());
  if (now < target->loop->looping_until.get()) return true;
  if (as_text(probed) == route->zone) target->loop->looping_until.set(now + kLoopPause);
  program::log("forwarding loop: upstream {} sends queries for '{}' back here; change where one of the two forwards",
               target->upstream->text, dns::name_text(probed));
  return true;
}

std::optional<dns::Query> loop_probe(const RouteTarget& target, Bytes name) {
  const std::string probe = target.probe_label + std::string(as_text(name));
  if (probe.size() > dns::kMaxNameBytes) return std::nullopt;
  return dns::Query::about(text_bytes(probe), kProbeType);
}

}  // namespace larder::resolver
