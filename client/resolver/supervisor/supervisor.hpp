#pragma once

#include "client/resolver/config/config.hpp"

namespace larder::resolver {

// Serves until SIGTERM or SIGINT, and reloads on SIGHUP. Throws if it cannot start.
void supervise(const ConfigSource& source);

// Reads every file that supervise() would, but binds and writes nothing. Throws on the first fault.
void check_config(const ConfigSource& source);

}  // namespace larder::resolver
