// The checks of `larder doctor` on whether the attached clients can share one cache.
#pragma once

#include "client/cli/inspect/host_checks.hpp"
#include "client/lib/cache/admin.hpp"

namespace larder::cli {

// Warns if resolvers with different upstreams share a tag, since each would serve the other's answers.
[[nodiscard]] Diagnosis check_tags(cache::Admin& server);
// Warns if a client is too old to keep the stale copies that another wants. `stale_window` is the arena's.
[[nodiscard]] Diagnosis check_stale_answers(cache::Admin& server, Seconds stale_window);

}  // namespace larder::cli
