#pragma once

#include <string>

#include "server/clients.hpp"
#include "server/jobs/snapshotter.hpp"

namespace larder::server {

// Returns the page that Prometheus scrapes. `snapshotter` may be null.
[[nodiscard]] std::string render_metrics(const Cache& cache, const Clients& clients, const Snapshotter* snapshotter);

}  // namespace larder::server
