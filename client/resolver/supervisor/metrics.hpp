#pragma once

#include <string>

#include "client/resolver/listeners/listening_sockets.hpp"
#include "client/resolver/supervisor/reloader.hpp"
#include "client/resolver/supervisor/worker_pool.hpp"

namespace larder::resolver {

// Returns the text of /metrics. Counters are summed over all workers, including those that have exited.
[[nodiscard]] std::string metrics_page(const WorkerPool& pool, const Reloader& reloader,
                                       const QueryLogWriter& query_log, const ListeningSockets& sockets);

}  // namespace larder::resolver
