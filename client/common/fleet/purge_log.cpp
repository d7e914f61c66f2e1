#include "client/common/fleet/purge_log.hpp"

#include <algorithm>

#include "arena/scan/range_set.hpp"
#include "arena/support/base/error.hpp"

namespace larder::fleet {
namespace {

constexpr std::string_view kLogKey = "larder:purges";
constexpr std::size_t kLinesPerCommand = 512;
constexpr unsigned kAnnounceAttempts = 3;
// A server that is full and may not evict refuses ZADD. This script adds the lines anyway, because a purge must not be
// lost and the log is small.
constexpr std::string_view kAddWhenFull = "#!lua flags=allow-oom\nreturn redis.call('ZADD', KEYS[1], unpack(ARGV))";

// Returns the longest common prefix of the targets' labels. Requires at least one target.
std::string common_prefix(std::span<const Target> targets) {
  std::string prefix = targets.front().labels();
  for (const Target& target : targets) {
    const std::string labels = target.labels();
    prefix.erase(std::ranges::mismatch(prefix, labels).in1, prefix.end());
  }
  return prefix;
}

}  // namespace

std::vector<std::string> read_log(valkey::BlockingClient& session, std::size_t first) {
  valkey::Reply reply = session.call(valkey::slot_of(kLogKey), {"ZRANGE", kLogKey, std::to_string(first), "-1"});
  std::vector<std::string> lines;
  lines.reserve(reply.items.size());
  for (valkey::Reply& item : reply.items) lines.push_back(std::move(item.text));
  return lines;
}

PurgeSet read_purges(valkey::BlockingClient& session) {
  PurgeSet purges;
  for (const std::string& line : read_log(session)) purges.add(line);
  return purges;
}

void add_to_log(valkey::BlockingClient& session, std::span<const std::string> lines) {
  for (std::size_t done = 0; done < lines.size(); done += kLinesPerCommand) {
    const auto add_with = [&](valkey::Command command) {
      for (const std::string& line : lines.subspan(done, std::min(kLinesPerCommand, lines.size() - done))) {
        command.add("0").add(line);
      }
      return session.try_call(valkey::slot_of(kLogKey), command);
    };
    const valkey::Reply reply = add_with({"ZADD", kLogKey});
    if (!reply.failed_with("OOM") || add_with({"EVAL", kAddWhenFull, "1", kLogKey}).failed()) valkey::checked(reply);
  }
}

void trim_log(valkey::BlockingClient& session, const std::string& horizon) {
  session.call(valkey::slot_of(kLogKey), {"ZREMRANGEBYLEX", kLogKey, "-", "(" + horizon});
}

void announce_purge(valkey::BlockingClient& session, PurgeSet earlier, std::span<const Target> targets) {
  // Other purges may have come since `earlier` was read, and the new serials must follow theirs.
  for (const std::string& line : read_log(session)) earlier.add(line);
  std::vector<Target> unrecorded(targets.begin(), targets.end());
  for (unsigned attempt = 0; !unrecorded.empty(); ++attempt) {
    if (attempt == kAnnounceAttempts) {
      throw Error(
          "Valkey keeps losing the record of the purge; set its maxmemory-policy to volatile-lfu, and try again");
    }
    const std::vector<std::string> lines = earlier.lines_for(unrecorded);
    add_to_log(session, lines);
    session.wait(2 * kPollInterval);
    earlier = read_purges(session);
    std::vector<Target> lost;
    for (std::size_t i = 0; i < unrecorded.size(); ++i) {
      if (!earlier.lines().contains(lines[i])) lost.push_back(unrecorded[i]);
    }
    unrecorded = std::move(lost);
  }
}

std::uint64_t sweep_values(valkey::BlockingClient& session, std::span<const Target> targets, Sweep sweep) {
  if (targets.empty()) return 0;
  const std::string pattern = key_pattern(common_prefix(targets));
  std::vector<arena::KeyRange> ranges;
  std::ranges::transform(targets, std::back_inserter(ranges), &Target::range);
  const arena::RangeSet purged(std::move(ranges));
  std::uint64_t count = 0;
  for (const valkey::Slot slot : session.cluster().slot_of_each_primary()) {
    std::string cursor = "0";
    do {
      const valkey::Reply page = session.call(slot, {"SCAN", cursor, "MATCH", pattern, "COUNT", "1000"});
      std::vector<valkey::BlockingClient::Call> removals;
      for (const valkey::Reply& key : page[1].items) {
        if (purged.contains(arena_key(key.text))) removals.push_back({valkey::slot_of(key.text), {"UNLINK", key.text}});
      }
      if (sweep == Sweep::remove) session.call_all(removals);
      count += removals.size();
      cursor = page[0].text;
    } while (cursor != "0" && !cursor.empty());
  }
  return count;
}

}  // namespace larder::fleet
