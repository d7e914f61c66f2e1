// The checks of `larder doctor` on a running resolver. They go by its report, and send it no query.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "client/cli/inspect/host_checks.hpp"
#include "client/common/report/report_socket.hpp"

namespace larder::cli {

// Returns the name of each check, and its result.
[[nodiscard]] std::vector<std::pair<std::string_view, Diagnosis>> check_resolver(const report::Resolver& resolver);

}  // namespace larder::cli
