#include "server/host/arena_file.hpp"

#include <fcntl.h>

#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "arena/support/daemon/log.hpp"
#include "server/host/cache_lock.hpp"
#include "server/host/memory_limit.hpp"

namespace larder::server {
namespace {

constexpr mode_t kArenaMode = 0640;

// A new arena is built under this name, as a draft, and then renamed.
std::string draft_path(const arena::CacheDir& directory) { return directory.arena() + ".new"; }

std::unique_ptr<ArenaFile> create_draft(const arena::CacheDir& directory, const arena::Superblock& superblock,
                                        HugePages policy) {
  const std::string path = draft_path(directory);
  const Fd fd(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!fd || ftruncate(fd.get(), static_cast<off_t>(superblock.arena_bytes)) != 0) {
    throw os_error("cannot create '" + path + "'");
  }
  arena::Mapping mapping(path, arena::Access::read_write);
  lock_arena(directory, mapping.fd());
  share_with_group(directory, path, kArenaMode);
  Backing backing = reserve_memory(mapping, directory.arena(), policy);
  return std::make_unique<ArenaFile>(directory, std::move(mapping), superblock, std::move(backing));
}

}  // namespace

void format_arena(const arena::Arena& arena) noexcept {
  arena.header().superblock = arena.spare_superblock() = arena.superblock();
  // Each arena starts at a random purge epoch, so that an insert with another arena's epoch is refused.
  arena.header().purge_epoch.store(static_cast<arena::Epoch>(arena.superblock().hash_seed) >> 1 | 1U << 30);
  for (std::uint32_t shard = 0; shard < arena.geometry().shard_count(); ++shard) {
    arena.shard_table(shard).store(arena::ShardPointer::unallocated().word);
  }
}

std::unique_ptr<ArenaFile> ArenaFile::open(const arena::CacheDir& directory, HugePages policy) {
  const std::string path = directory.arena();
  if (!FileId::of(path) && errno == ENOENT) {
    unlink(draft_path(directory).c_str());
    return nullptr;
  }
  check_no_writer(directory);
  arena::Mapping mapping(path, arena::Access::read_write);
  lock_arena(directory, mapping.fd());
  // Only now is it certain that no running server is filling this draft.
  unlink(draft_path(directory).c_str());
  const arena::Superblock superblock = arena::read_superblock(mapping.memory(), path);
  if (!arena::is_from_this_boot(mapping, superblock)) {
    // Its times count from another boot, and the disk may have any mix of its old and new pages.
    program::log("'{}' is from before the last boot, and is replaced; --snapshot keeps a cache across boots", path);
    unlink(path.c_str());
    return nullptr;
  }
  share_with_group(directory, path, kArenaMode);
  Backing backing = reserve_memory(mapping, path, policy);
  return std::make_unique<ArenaFile>(directory, std::move(mapping), superblock, std::move(backing));
}

std::unique_ptr<ArenaFile> ArenaFile::create(const arena::CacheDir& directory, const arena::Geometry& geometry,
                                             std::uint64_t hash_seed, HugePages policy) {
  check_room_for_arena(directory.path(), geometry.arena_bytes);
  try {
    auto file = create_draft(directory, arena::make_superblock(geometry, hash_seed, current_boot_id()), policy);
    format_arena(file->arena());
    return file;
  } catch (...) {
    unlink(draft_path(directory).c_str());
    throw;
  }
}

ArenaFile::ArenaFile(arena::CacheDir directory, arena::Mapping mapping, const arena::Superblock& superblock,
                     Backing backing)
    : directory_(std::move(directory)),
      mapping_(std::move(mapping)),
      arena_(mapping_.memory(), superblock),
      backing_(std::move(backing)) {}

ArenaFile::~ArenaFile() {
  if (mapping_.is_at(draft_path(directory_))) unlink(draft_path(directory_).c_str());
}

void ArenaFile::publish() {
  if (!mapping_.is_at(draft_path(directory_))) {
    throw Error("'" + draft_path(directory_) + "' was removed or replaced; check that only one larderd runs");
  }
  if (rename(draft_path(directory_).c_str(), directory_.arena().c_str()) != 0) {
    throw os_error("cannot create '" + directory_.arena() + "'");
  }
}

}  // namespace larder::server
