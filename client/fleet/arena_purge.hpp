#pragma once

#include "arena/directory.hpp"
#include "client/fleet/purge_set.hpp"

namespace larder::fleet {

// Removes the targets from this host's cache for good, Unbound's entries for them too. Blocks until larderd has done
// so, and throws if it is away or refuses.
void purge_arena(const arena::Directory& directory, std::span<const Target> targets);

}  // namespace larder::fleet
