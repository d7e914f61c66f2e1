#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "arena/arena.hpp"
#include "arena/cache_dir.hpp"

namespace larder::arena {

enum class Access { read_only, read_write };

// A whole file, mapped shared on a huge page boundary.
class Mapping {
 public:
  // Throws if the file cannot be opened or mapped.
  Mapping(const std::string& path, Access access);
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  [[nodiscard]] MutableBytes memory() const noexcept;
  [[nodiscard]] int fd() const noexcept;
  // The size of one huge page on the file's file system.
  [[nodiscard]] std::size_t huge_page_size() const noexcept;
  // Whether `path` still names the mapped file.
  [[nodiscard]] bool is_at(const std::string& path) const noexcept;
  // Whether the file has no name left, in any directory.
  [[nodiscard]] bool is_deleted() const noexcept;
  // How much of it is on huge pages, by /proc/self/smaps. Touches each huge page first, as smaps shows only those.
  [[nodiscard]] std::size_t hugepage_bytes() const;

  // Closes fd(), and leaves the mapping out of the children that are forked from now on.
  void withhold_from_children() noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// If not, its times mean nothing.
[[nodiscard]] bool is_from_this_boot(const Mapping& file, const Superblock& superblock) noexcept;

struct MappedArena {
  Mapping mapping;
  Arena arena;

  // For reading. Throws, with the remedy, if there is no arena that this program can read.
  [[nodiscard]] static MappedArena open(const CacheDir& directory);
};

}  // namespace larder::arena
