// The fleet's PurgeSet as it lies in Valkey: a sorted set whose scores are all 0, so that it has the order of its
// lines. Every call throws if Valkey fails.
#pragma once

#include "client/common/fleet/purge_set.hpp"
#include "client/common/valkey/session.hpp"

namespace larder::fleet {

// How often each host looks for news.
inline constexpr Milliseconds kPollInterval{200};

// The lines from this rank on.
[[nodiscard]] std::vector<std::string> read_log(Session& session, std::size_t first = 0);
[[nodiscard]] PurgeSet read_purges(Session& session);
void add_to_log(Session& session, std::span<const std::string> lines);
void trim_log(Session& session, const std::string& horizon);

// Records a purge of all the targets, and returns once it has lain there for long enough that every connected host has
// a copy. `earlier` is the log as it was read before. Call check_fits_in_log() before anything is purged.
void announce_purge(Session& session, PurgeSet earlier, std::span<const Target> targets);

// Goes once through all of Valkey for the targets' values, and returns how many there were. No host takes them once a
// purge is announced, so deleting them only frees their memory.
enum class Sweep : bool { count, remove };
std::uint64_t sweep_values(Session& session, std::span<const Target> targets, Sweep sweep);

}  // namespace larder::fleet
