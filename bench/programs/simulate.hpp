#pragma once

#include "arena/support/daemon/flags.hpp"

namespace larder::bench {

// Adds the commands that need no timing and no other process.
void add_simulation_commands(CLI::App& app);

}  // namespace larder::bench
