#pragma once

#include <future>
#include <string>
#include <vector>

#include "arena/scan/range_set.hpp"

namespace larder::server {

// Keeps the ranges that were purged since the snapshot began, in a file beside the snapshot. Each save replaces the
// whole file, so a crash cannot tear it. If the file is damaged all the same, it reads as a purge of everything.
//
// A thread does the saving, so that a slow disk holds up no insert. The thread gets its own copy of the ranges, and
// only one runs at a time, so saves reach the disk in order.
class PurgeLog {
 public:
  // Throws if the file cannot be read, or is of another format.
  explicit PurgeLog(std::string path);

  [[nodiscard]] std::size_t size() const noexcept { return ranges_.size(); }
  [[nodiscard]] bool was_damaged() const noexcept { return was_damaged_; }
  [[nodiscard]] const std::string& path() const noexcept { return path_; }
  [[nodiscard]] arena::RangeSet purged() const { return arena::RangeSet(ranges_); }

  // These change only the copy in memory.
  void add(std::span<const arena::KeyRange> ranges);
  void forget_first(std::size_t count);

  // Collects the result of a finished save, and starts one if there are changes. Returns true once every change is on
  // disk.
  // Throws if a save has failed; the next call tries again.
  [[nodiscard]] bool poll();
  // Waits until every change is on disk. Throws if a save fails.
  void flush();

  // Returns nothing if the bytes are not a whole log.
  [[nodiscard]] static std::optional<std::vector<arena::KeyRange>> parse(std::string_view file);

 private:
  std::string path_;
  std::vector<arena::KeyRange> ranges_;
  bool was_damaged_ = false;
  std::uint64_t changes_ = 0;
  std::uint64_t saved_changes_ = 0;
  std::future<std::uint64_t> saving_;  // Its result is the value of `changes_` that it saved.
};

}  // namespace larder::server
