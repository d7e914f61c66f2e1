// Reads and writes the fleet's files in the cache directory, where they last as long as the arena does.
#pragma once

#include <string>
#include <vector>

#include "arena/cache_dir.hpp"
#include "client/common/fleet/purge_set.hpp"
#include "client/common/valkey/config.hpp"

namespace larder::fleet {

// Returns the Valkey servers that a resolver on this cache has saved, if any. The command line uses them by default.
[[nodiscard]] std::vector<net::Endpoint> saved_servers(const arena::CacheDir& directory);
void save_servers(const arena::CacheDir& directory, const std::vector<net::Endpoint>& servers);

// Returns the purges that the resolver at `listener` has applied to the arena. The set is empty if the file is missing.
[[nodiscard]] PurgeSet load_applied_purges(const arena::CacheDir& directory, const program::Address& listener);
void save_applied_purges(const arena::CacheDir& directory, const program::Address& listener, const PurgeSet& purges);

}  // namespace larder::fleet
