#pragma once

#include <memory>

#include "arena/mapping.hpp"
#include "server/host/huge_pages.hpp"

namespace larder::server {

// Makes zeroed memory an empty arena.
void format_arena(const arena::Arena& arena) noexcept;

// Owns an arena's file, which is mapped for writing and has all its memory reserved.
class ArenaFile {
 public:
  // Opens the directory's arena. Returns null if there is none that this boot can use. Throws, and leaves the file as
  // it is, if it is not an arena, is truncated, has another format or has another writer.
  [[nodiscard]] static std::unique_ptr<ArenaFile> open(const arena::CacheDir& directory, HugePages policy);
  // Creates an empty arena that no reader can see until publish(). If that is never called, the destructor removes the
  // file.
  [[nodiscard]] static std::unique_ptr<ArenaFile> create(const arena::CacheDir& directory,
                                                         const arena::Geometry& geometry, std::uint64_t hash_seed,
                                                         HugePages policy);

  ArenaFile(arena::CacheDir directory, arena::Mapping mapping, const arena::Superblock& superblock, Backing backing);
  ArenaFile(const ArenaFile&) = delete;
  ArenaFile& operator=(const ArenaFile&) = delete;
  ~ArenaFile();

  // Renames the file to DIR/arena, in place of any earlier arena. Throws on failure.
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
