#pragma once

#include "arena/cache_dir.hpp"
#include "client/common/fleet/shared_state.hpp"

namespace larder::fleet {

// Starts the two threads that follow the fleet's purges for one resolver. One reads the log, keeps the bulletin, and
// puts back what the log has lost. The other purges the arena, and may block on larderd. Neither is joined: they run
// until the process ends, and the references must last as long. `listener` tells the resolvers on one cache apart.
void start_follower(const ValkeyConfig& config, const arena::CacheDir& directory, const Address& listener,
                    SharedPurgeState& purge_state, Counters& counters);

}  // namespace larder::fleet
