#pragma once

#include "client/common/report/report.hpp"
#include "client/resolver/worker/status.hpp"

namespace larder::resolver {

// Works out the traffic of the seconds from `first` up to but not including `end`, from the workers' samples.
[[nodiscard]] report::Traffic summarize_traffic(std::span<const WorkerStatus> workers, Time first, Time end);

}  // namespace larder::resolver
