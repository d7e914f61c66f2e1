#pragma once

#include <memory>
#include <vector>

#include "client/resolver/config/config.hpp"
#include "client/resolver/shared_array.hpp"
#include "client/resolver/sources/upstream_health.hpp"

namespace larder::resolver {

// A server that misses are forwarded to. Several zones may share one.
struct Upstream {
  Endpoint endpoint;
  std::string text;
  SharedArray<UpstreamHealth> health;
};

// Records whether the queries that one zone sends to one upstream come back to this resolver.
struct LoopState {
  SharedTimePoint looping_until;
  SharedTimePoint next_probe;
};

// One of the upstreams of a route.
struct RouteTarget {
  const Upstream* upstream;
  // Loop probes start with this label, in wire form. It is random, so no other query does.
  std::string probe_label;
  LoopState* loop;
};

// A zone, and the upstreams that its queries go to.
struct Route {
  std::string zone;                  // The name is in wire form and lower case.
  std::vector<RouteTarget> targets;  // This is empty while resolv.conf names no usable server.
  std::uint64_t upstreams_id = 0;    // This is dns::upstreams_id() of the targets.
  bool in_order = false;             // If so, the first target that works is asked, and otherwise the fastest.
  bool is_public = false;            // It has targets, and none has a loopback, private or link-local address.

  // Returns true if one of the upstreams has been up ever since `moment`, and has answered a question in that time.
  [[nodiscard]] bool has_worked_since(Clock::time_point moment) const noexcept;
};

// Decides which upstreams serve a name, and detects forwarding loops. The supervisor builds it, and workers inherit it.
class Routes {
 public:
  // `previous` is null, or the routes from before a reload. An upstream that is in both keeps its health and totals.
  Routes(const Config& config, const Routes* previous);

  // Returns the route of the longest zone that holds the name, or null if there is none.
  [[nodiscard]] const Route* find(const dns::Query& query) const noexcept;
  [[nodiscard]] const std::vector<Route>& all() const noexcept { return routes_; }
  [[nodiscard]] const std::vector<std::shared_ptr<const Upstream>>& upstreams() const noexcept { return upstreams_; }

  // Returns every route's upstreams, for dns::Settings::upstreams.
  [[nodiscard]] std::string text() const;

  // Returns true if the query is one of our own loop probes, and logs the loop. If the probe was for a whole zone, that
  // zone stops using the upstream for a while.
  [[nodiscard]] bool detect_loop(const dns::Query& query, Clock::time_point now) const;

 private:
  const Upstream* upstream_for(const Endpoint& endpoint, const Routes* previous);

  std::vector<std::shared_ptr<const Upstream>> upstreams_;
  std::vector<Route> routes_;
  std::map<std::string, std::size_t, std::less<>> by_zone_;
  SharedArray<LoopState> loops_{0};
};

// Returns a query for a name just below `name`, which detect_loop() recognises if it comes back. Returns nothing if
// that name would be too long.
[[nodiscard]] std::optional<dns::Query> loop_probe(const RouteTarget& target, Bytes name);

}  // namespace larder::resolver
