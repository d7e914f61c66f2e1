#pragma once

#include <CLI/CLI.hpp>

namespace larder::bench {

// Adds the commands that stand beside larder-resolver on AF_XDP: an echo, and what dnsdist needs.
void add_xdp_commands(CLI::App& app);

}  // namespace larder::bench
