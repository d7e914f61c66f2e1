#pragma once

#include "arena/cache_dir.hpp"
#include "client/common/fleet/shared_state.hpp"

namespace larder::fleet {

// Starts the two threads that follow the fleet's purges for one resolver. The follower reads the purge log, updates
// `purge_state`, and restores lines that Valkey has lost. The applier purges the arena, and may block on larderd. Both
// run until the process ends, so the references must stay valid that long. `listener` is an address of the resolver,
// which distinguishes it from other resolvers on the same cache.
void start_purge_follower(const valkey::Config& config, const arena::CacheDir& directory,
                          const program::Address& listener, SharedPurgeState& purge_state, Counters& counters);

}  // namespace larder::fleet
