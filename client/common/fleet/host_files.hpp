// What a member of a fleet keeps in the cache directory, which lasts as long as the arena does.
#pragma once

#include <string>
#include <vector>

#include "arena/cache_dir.hpp"
#include "client/common/fleet/purge_set.hpp"
#include "client/common/valkey/config.hpp"

namespace larder::fleet {

// The servers that a resolver on this cache uses, for the command line. None if no resolver has noted any.
[[nodiscard]] std::vector<Server> noted_servers(const arena::CacheDir& directory);
void note_servers(const arena::CacheDir& directory, const std::vector<Server>& servers);

// The purges that the resolver at `listener` has applied to the arena. None if it has noted none, or they are lost.
[[nodiscard]] PurgeSet noted_purges(const arena::CacheDir& directory, const Address& listener);
void note_purges(const arena::CacheDir& directory, const Address& listener, const PurgeSet& purges);

}  // namespace larder::fleet
