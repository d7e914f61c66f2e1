#pragma once

#include <string>
#include <vector>

#include "arena/range_set.hpp"

namespace larder::server {

// The ranges that were purged since the snapshot began, kept in a file beside it. Each change replaces the whole file,
// so a crash cannot tear it. If it is damaged all the same, it reads as a purge of everything.
class PurgeLog {
 public:
  explicit PurgeLog(std::string path);

  [[nodiscard]] std::size_t size() const noexcept { return ranges_.size(); }
  [[nodiscard]] bool was_damaged() const noexcept { return was_damaged_; }
  [[nodiscard]] const std::string& path() const noexcept { return path_; }

  // Both return once the change is on disk, and throw if it cannot be.
  void add(arena::KeyRange range);
  void forget_first(std::size_t count);

  [[nodiscard]] arena::RangeSet purged() const { return arena::RangeSet(ranges_); }

  // Empty if the bytes are not a whole log.
  [[nodiscard]] static std::optional<std::vector<arena::KeyRange>> parse(std::string_view file);

 private:
  void save() const;

  std::string path_;
  std::vector<arena::KeyRange> ranges_;
  bool was_damaged_ = false;
};

}  // namespace larder::server
