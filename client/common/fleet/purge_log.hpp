// Reads and writes the purge log, which is the fleet's PurgeSet as stored in Valkey. It is a sorted set whose scores
// are all 0, so Valkey orders it by the text of its lines. Every function throws if Valkey fails.
#pragma once

#include "client/common/fleet/purge_set.hpp"
#include "client/common/valkey/blocking_client.hpp"

namespace larder::fleet {

// Each host checks the log for new lines this often.
inline constexpr std::chrono::milliseconds kPollInterval{200};

// Returns the log's lines, starting at rank `first`.
[[nodiscard]] std::vector<std::string> read_log(valkey::BlockingClient& session, std::size_t first = 0);
[[nodiscard]] PurgeSet read_purges(valkey::BlockingClient& session);
void add_to_log(valkey::BlockingClient& session, std::span<const std::string> lines);
// Removes the lines that sort before `horizon`.
void trim_log(valkey::BlockingClient& session, const std::string& horizon);

// Records a purge of all the targets, and returns once it has been in the log long enough for every connected host to
// read it. `earlier` is a previous copy of the log. Call check_fits_in_log() before anything is purged.
void announce_purge(valkey::BlockingClient& session, PurgeSet earlier, std::span<const Target> targets);

// sweep_values() scans all of Valkey once for the targets' values, and returns how many it found. No host accepts them
// after the purge is announced, so removing them only frees memory.
enum class Sweep : bool { count, remove };
std::uint64_t sweep_values(valkey::BlockingClient& session, std::span<const Target> targets, Sweep sweep);

}  // namespace larder::fleet
