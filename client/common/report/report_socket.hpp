// How a report travels. Each resolver listens on a Unix socket, and sends one packet to whoever connects. The socket is
// abstract, because a resolver may not be able to write in any folder. Its name starts with the cache's ID, so the
// resolvers of one cache can be found in /proc/net/unix. Anyone can use such a name, so each end checks who the other
// is.
#pragma once

#include <sys/types.h>

#include "arena/cache_dir.hpp"
#include "arena/support/base/fd.hpp"
#include "client/common/report/report.hpp"

namespace larder::report {

// The cache's group may read the cache, and so knows its names already. The administrators are root, the cache's owner
// and this process's own user.
enum class Access { none, group, administrator };

[[nodiscard]] Access access_of_peer(const Fd& socket, const arena::CacheDir& directory);

// Returns an ID that is the same wherever the directory is mounted. While there is none, the ID comes from its path.
[[nodiscard]] std::string cache_id(const arena::CacheDir& directory);

// Returns a non-blocking socket under a new name. If it cannot, the result is empty and errno is set.
[[nodiscard]] Fd listen_for_readers(const std::string& id);

// A process that listens as one of the cache's resolvers.
struct Resolver {
  enum class State {
    answered,
    silent,    // No report came in time.
    full,      // It has long accepted no connection, so nothing tells whose it is.
    refused,   // This user may not have one.
    stranger,  // Its user may not use the cache, so it is not believed.
  };

  State state = State::silent;
  pid_t pid = 0;  // This is 0 for a process in another container.
  uid_t user = 0;
  Report report;
};

// Asks every resolver of the cache in this network namespace, and waits for at most a second in all.
[[nodiscard]] std::vector<Resolver> ask_resolvers(const arena::CacheDir& directory);

}  // namespace larder::report
