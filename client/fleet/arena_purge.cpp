#include "client/fleet/arena_purge.hpp"

#include "arena/control.hpp"
#include "arena/error.hpp"
#include "client/common/purge/purge.hpp"

namespace larder::fleet {

void purge_arena(const arena::Directory& directory, std::span<const Target> targets) {
  // The purge would wait for a server that may be starting. The caller comes back anyway.
  if (!arena::connect_control(directory)) throw Error(arena::connect_failure(directory, errno));
  std::vector<purge::Target> names;
  for (const Target& target : targets) names.push_back({target.name, target.subtree});
  purge::purge_entries(directory, {purge::NameSet(names)}, std::chrono::milliseconds(500));
}

}  // namespace larder::fleet
