#pragma once

#include <memory>
#include <vector>

#include "client/resolver/config/config.hpp"
#include "client/resolver/shared.hpp"
#include "client/resolver/sources/health.hpp"

namespace larder::resolver {

struct Upstream {
  Endpoint endpoint;
  std::string text;
  Shared<Health> health;
};

// Whether one zone's queries to one upstream come back to us.
struct LoopState {
  SharedMoment looping_until;
  SharedMoment next_probe;
};

// One upstream in the service of one zone.
struct Path {
  const Upstream* upstream;
  std::string probe_label;  // In wire form. It is random, so a query that starts with it is one of our own.
  LoopState* loop;
};

struct Route {
  std::string zone;  // In wire form.
  std::vector<Path> paths;
};

// Which upstreams serve which zones. The supervisor builds it, and workers inherit it.
class Routes {
 public:
  // An upstream that `previous` has too keeps its health and its totals.
  Routes(const Config& config, const Routes* previous);

  // The route of the longest zone that holds the name. Null if there is none.
  [[nodiscard]] const Route* find(const dns::Query& query) const noexcept;
  [[nodiscard]] const std::vector<Route>& all() const noexcept { return routes_; }
  [[nodiscard]] const std::vector<std::shared_ptr<const Upstream>>& upstreams() const noexcept { return upstreams_; }

  // If the query is a probe that we sent, logs the loop, takes a path that always loops out of use, and returns true.
  [[nodiscard]] bool notice_probe(const dns::Query& query) const;

 private:
  const Upstream* upstream_for(const Endpoint& endpoint, const Routes* previous);

  std::vector<std::shared_ptr<const Upstream>> upstreams_;
  std::vector<Route> routes_;
  std::map<std::string, std::size_t, std::less<>> by_zone_;
  Shared<LoopState> loops_{0};
};

// A query for a name just below `name`, which notice_probe() knows if it comes back. Empty if that would be too long.
[[nodiscard]] std::optional<dns::Query> loop_probe(const Path& path, Bytes name);

}  // namespace larder::resolver
