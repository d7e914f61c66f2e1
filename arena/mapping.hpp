#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "arena/arena.hpp"
#include "arena/cache_dir.hpp"

namespace larder::arena {

enum class Access { read_only, read_write };

// Maps a whole file, shared, at an address that is aligned for huge pages.
class Mapping {
 public:
  // Throws if the file cannot be opened or mapped.
  Mapping(const std::string& path, Access access);
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  [[nodiscard]] MutableBytes memory() const noexcept;
  [[nodiscard]] int fd() const noexcept;
  // Returns the size of one huge page on the file's file system.
  [[nodiscard]] std::size_t huge_page_size() const noexcept;
  // Returns whether `path` still names the mapped file.
  [[nodiscard]] bool is_at(const std::string& path) const noexcept;
  // Returns whether the file has no name left, in any directory.
  [[nodiscard]] bool is_deleted() const noexcept;
  // Returns how many bytes are on huge pages, according to /proc/self/smaps. It touches each huge page first, since
  // smaps counts only pages that this process has touched.
  [[nodiscard]] std::size_t hugepage_bytes() const;

  // Closes fd(), and leaves the mapping out of the children that are forked from now on.
  void withhold_from_children() noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Times count from boot, so an arena for which this returns false cannot be used.
[[nodiscard]] bool is_from_this_boot(const Mapping& file, const Superblock& superblock) noexcept;

struct MappedArena {
  Mapping mapping;
  Arena arena;

  // Maps the directory's arena for reading. Throws, with the remedy, if there is no arena that this program can read.
  [[nodiscard]] static MappedArena open(const CacheDir& directory);
};

}  // namespace larder::arena
