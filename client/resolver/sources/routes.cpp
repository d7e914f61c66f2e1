#include "client/resolver/sources/routes.hpp"

#include "arena/support/daemon/log.hpp"
#include "client/resolver/local/lower_name.hpp"

namespace larder::resolver {
namespace {

// Unlike A and AAAA, no cache on the way filters it or answers it from its own data.
constexpr dns::Type kProbeType = dns::Type::hinfo;
constexpr std::chrono::seconds kLoopPause(30);

std::string random_label() {
  const std::string text = fmt::format("larder-loop-{:016x}", random_seed());
  return static_cast<char>(text.size()) + text;
}

}  // namespace

Routes::Routes(const Config& config, const Routes* previous) {
  std::size_t path_count = 0;
  for (const auto& [zone, endpoints] : config.forward) path_count += endpoints.size();
  loops_ = Shared<LoopState>(path_count);

  for (const auto& [zone, endpoints] : config.forward) {
    by_zone_.emplace(zone, routes_.size());
    Route& route = routes_.emplace_back(Route{.zone = zone});
    for (const Endpoint& endpoint : endpoints) {
      route.paths.push_back({upstream_for(endpoint, previous), random_label(), &loops_[--path_count]});
    }
  }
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
  upstreams_.push_back(kept ? kept : std::make_shared<Upstream>(Upstream{endpoint, text, Shared<Health>()}));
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

bool Routes::notice_probe(const dns::Query& query) const {
  const Route* route = query.type == kProbeType ? find(query) : nullptr;
  if (route == nullptr) return false;
  const LowerName name(query.name());
  const auto path =
      std::ranges::find_if(route->paths, [&](const Path& p) { return name.view().starts_with(p.probe_label); });
  if (path == route->paths.end()) return false;

  const Bytes probed = parent_of(name.bytes());
  const Clock::time_point now = Clock::now();
  if (now < path->loop->looping_until.get()) return true;
  if (as_text(probed) == route->zone) path->loop->looping_until.set(now + kLoopPause);
  program::log("forwarding loop: upstream {} sends queries for '{}' back here; change where one of the two forwards",
               path->upstream->text, dns::name_text(probed));
  return true;
}

std::optional<dns::Query> loop_probe(const Path& path, Bytes name) {
  const std::string probe = path.probe_label + std::string(as_text(name));
  if (probe.size() > dns::kMaxNameBytes) return std::nullopt;
  return dns::Query::about(text_bytes(probe), kProbeType);
}

}  // namespace larder::resolver
