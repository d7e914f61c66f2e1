#include "client/fleet/arena_purge.hpp"

#include "arena/error.hpp"
#include "arena/mapping.hpp"
#include "arena/range_set.hpp"
#include "arena/walk.hpp"
#include "client/cache/admin.hpp"
#include "client/cache/handle.hpp"
#include "client/dns/unbound_entry.hpp"

namespace larder::fleet {
namespace {

// larderd walks the arena once for each range. Past this many, as after a long absence, one walk of ours is quicker.
constexpr std::size_t kMaxRangesForServer = 4;
constexpr std::chrono::milliseconds kServerPatience{500};
constexpr std::chrono::seconds kServerStallLimit{30};

arena::RangeSet ranges_of(std::span<const Target> targets) {
  std::vector<arena::KeyRange> ranges;
  for (const Target& target : targets) ranges.push_back(target.range());
  return arena::RangeSet(std::move(ranges));
}

// Erases Unbound's entries for the names in `doomed`, and with `all_kinds` the others too. Returns whether the arena
// has any of Unbound's at all.
bool erase_by_walk(const arena::Directory& directory, const arena::RangeSet& doomed, bool all_kinds) {
  cache::Handle handle(directory);
  const auto insist = [](bool done) {
    if (!done) throw Error("larderd takes no erases; check that it runs");
  };
  bool saw_unbounds = false;
  for (bool resized = true; resized;) {
    const arena::MappedArena mapped = arena::MappedArena::open(directory);
    arena::Walker(mapped.arena).for_each([&](const arena::Walker::Visit& visit) {
      const std::optional<dns::UnboundEntry> unbounds = dns::UnboundEntry::parse(visit.blob.item());
      saw_unbounds = saw_unbounds || unbounds;
      const bool goes = unbounds
                            ? doomed.contains(dns::Key(dns::Query::about(unbounds->name, unbounds->type), {}).bytes())
                            : all_kinds && doomed.contains(visit.blob.key());
      if (goes) insist(handle.wait_for_room(kServerStallLimit) && handle.erase(visit.blob.key()));
    });
    insist(handle.flush(kServerStallLimit));
    resized = mapped.arena.header().retired.load(std::memory_order_acquire) != 0;
  }
  return saw_unbounds;
}

}  // namespace

void purge_arena(const arena::Directory& directory, std::span<const Target> targets) {
  // Admin would wait for a server that may be starting. The caller comes back anyway.
  if (!arena::connect_control(directory)) throw Error(arena::connect_failure(directory, errno));
  cache::Admin server(directory, kServerPatience);
  const arena::RangeSet doomed = ranges_of(targets);
  const bool by_server = doomed.ranges().size() <= kMaxRangesForServer;
  server.fence(dns::unbound_range());
  if (targets.empty()) return;
  for (const arena::KeyRange& range : doomed.ranges()) {
    if (by_server) {
      server.purge(range);
    } else {
      server.fence(range);
    }
  }
  // The server's snapshot knows only of ranges. For keys erased one by one, it must be written anew.
  if (erase_by_walk(directory, doomed, !by_server) || !by_server) {
    server.checkpoint();
  } else {
    server.purge(dns::unbound_range());
  }
}

}  // namespace larder::fleet
