#pragma once

#include <string>

#include "client/resolver/supervisor/worker_pool.hpp"
#include "client/resolver/worker/setup.hpp"

namespace larder::resolver {

struct Reloads {
  std::uint64_t applied = 0;
  std::uint64_t failed = 0;
};

// Returns the text of /metrics. Counters are summed over all workers, including those that have exited.
[[nodiscard]] std::string metrics_page(const WorkerPool& pool, const Setup& setup, const Reloads& reloads);

}  // namespace larder::resolver
