// The checks of `larder doctor --xdp`. They change nothing, and attach nothing.
#pragma once

#include <string_view>
#include <vector>

#include "client/cli/inspect/host_checks.hpp"

namespace larder::cli {

// Returns each check's name and result.
[[nodiscard]] std::vector<std::pair<std::string_view, Diagnosis>> check_xdp(const std::string& interface_name);

}  // namespace larder::cli
