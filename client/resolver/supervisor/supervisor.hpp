#pragma once

#include "client/resolver/config/config.hpp"

namespace larder::resolver {

// Serves until SIGTERM or SIGINT, and reloads on SIGHUP. Throws if it cannot start.
void supervise(const ConfigSource& source);

// Reads every file that supervise() would, but takes no port and writes nothing. It throws where supervise() would
// refuse to start, and logs the same warnings.
void check_config(const ConfigSource& source);

}  // namespace larder::resolver
