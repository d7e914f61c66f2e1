#pragma once

#include <memory>

#include "arena/mapping.hpp"
#include "server/host/huge_pages.hpp"

namespace larder::server {

// Makes zeroed memory an empty arena.
void format_arena(const arena::Arena& arena) noexcept;

// An arena's file, mapped for writing, with all its memory reserved.
class ArenaFile {
 public:
  // The directory's arena. Null if there is none that this boot can use. Throws if the file is foreign, truncated or of
  // a newer format, and leaves it as it is.
  [[nodiscard]] static std::unique_ptr<ArenaFile> open(const arena::CacheDir& directory, HugePages policy);
  // An empty arena that no reader can see until publish(). If that never comes, the file goes with this object.
  [[nodiscard]] static std::unique_ptr<ArenaFile> create(const arena::CacheDir& directory,
                                                         const arena::Geometry& geometry, std::uint64_t hash_seed,
                                                         HugePages policy);

  ArenaFile(arena::CacheDir directory, arena::Mapping mapping, const arena::Superblock& superblock, Backing backing);
  ArenaFile(const ArenaFile&) = delete;
  ArenaFile& operator=(const ArenaFile&) = delete;
  ~ArenaFile();

  void publish();
  [[nodiscard]] bool is_published() const noexcept { return mapping_.is_at(directory_.arena()); }

  [[nodiscard]] const arena::Arena& arena() const noexcept { return arena_; }
  [[nodiscard]] const Backing& backing() const noexcept { return backing_; }

 private:
  arena::CacheDir directory_;
  arena::Mapping mapping_;
  arena::Arena arena_;
  Backing backing_;
};

}  // namespace larder::server
