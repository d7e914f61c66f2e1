#pragma once

#include "client/resolver/config/config.hpp"

namespace larder::resolver {

// Serves until SIGTERM, SIGINT or another resolver's takeover, and reloads on SIGHUP. With `takes_over`, it replaces a
// resolver that is running. Throws if it cannot start.
void supervise(const ConfigSource& source, bool takes_over);

// Reads every file that supervise() would, but takes no port and writes nothing. It throws where supervise() would
// refuse to start, and logs the same warnings.
void check_config(const ConfigSource& source);

}  // namespace larder::resolver
