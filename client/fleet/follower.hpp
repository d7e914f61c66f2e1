#pragma once

#include "arena/directory.hpp"
#include "client/fleet/shared_state.hpp"

namespace larder::fleet {

// Starts the thread that follows the fleet's purges for one resolver: it reads the log, keeps the bulletin, purges the
// arena, and puts back what the log has lost. It may block on larderd, so it is never joined: it runs until the
// process ends, and the references must last as long. `listener` tells the resolvers on one cache apart.
void start_follower(const Access& access, const arena::Directory& directory, const Address& listener,
                    Bulletin& bulletin, Counters& counters);

}  // namespace larder::fleet
