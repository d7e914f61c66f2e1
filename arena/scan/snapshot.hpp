// A snapshot holds an arena's entries in checksummed blocks. It does not depend on the arena's size, hash seed or
// layout. See docs/format.md.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "arena/arena.hpp"

namespace larder::arena {

inline constexpr std::uint32_t kSnapshotVersion = 1;

// This callback gets the share of the work that is done, from 0 to 1. It may throw to cancel the work.
using Progress = std::function<void(double)>;

// Writes the arena's unexpired entries, and returns their number. It only reads the arena, and replaces `path` only
// once the new file is on disk. On failure it throws, and leaves the old file as it was.
std::uint64_t write_snapshot(const Arena& arena, const std::string& path, Instant now, const Progress& progress = {});

struct SnapshotReport {
  std::uint64_t entries = 0;  // This many were passed to the visitor.
  std::uint64_t expired = 0;
  std::vector<std::string> warnings;  // Each is one line that says what was lost, and how much.
};

// Visits the entries of each undamaged block, with their times converted to this boot's clock. Throws if the file
// cannot be read, is not a snapshot, or has another format.
SnapshotReport read_snapshot(const std::string& path, Instant now,
                             const std::function<void(const EntryFields&)>& visitor, const Progress& progress = {});

// Throws if read_snapshot() would.
void check_snapshot(const std::string& path);

[[nodiscard]] bool looks_like_snapshot(Bytes start_of_file) noexcept;

}  // namespace larder::arena
