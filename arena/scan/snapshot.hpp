// A snapshot holds an arena's items in checksummed blocks, free of its size, seed and layout. See docs/format.md.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "arena/arena.hpp"

namespace larder::arena {

inline constexpr std::uint32_t kSnapshotVersion = 1;

// Told the share of the work that is done, from 0 to 1. It may throw to give up.
using Progress = std::function<void(double)>;

// Writes the arena's unexpired entries as any reader could, and replaces `path` only once the new file is on disk.
// Returns their number. Throws, leaving the old file as it was.
std::uint64_t write_snapshot(const Arena& arena, const std::string& path, Instant now, const Progress& progress = {});

struct SnapshotReport {
  std::uint64_t entries = 0;  // Handed to the visitor.
  std::uint64_t expired = 0;
  std::vector<std::string> warnings;  // One line for each kind of loss: what, and how much.
};

// Visits the items of each good block, with their times moved to this boot's clock. Throws if the file cannot be read,
// is not a snapshot, or is of a newer format.
SnapshotReport read_snapshot(const std::string& path, Instant now,
                             const std::function<void(const EntryFields&)>& visitor, const Progress& progress = {});

// Throws if read_snapshot() would.
void check_snapshot(const std::string& path);

[[nodiscard]] bool looks_like_snapshot(Bytes start_of_file) noexcept;

}  // namespace larder::arena
