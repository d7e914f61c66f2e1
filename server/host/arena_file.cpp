#include "server/host/arena_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "arena/support/daemon/log.hpp"
#include "server/host/cache_lock.hpp"
#include "server/host/memory_limit.hpp"

namespace larder::server {
namespace {

constexpr mode_t kArenaMode = 0640;

std::string draft_path(const arena::Directory& directory) { return directory.arena() + ".new"; }

std::unique_ptr<ArenaFile> create_draft(const arena::Directory& directory, const arena::Identity& identity,
                                        HugePages policy) {
  const std::string path = draft_path(directory);
  const Fd fd(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!fd || ftruncate(fd.get(), static_cast<off_t>(identity.arena_bytes)) != 0) {
    throw os_error("cannot create '" + path + "'");
  }
  arena::Mapping mapping(path, arena::Access::read_write);
  lock_arena(directory, mapping.fd());
  share_with_group(directory, path, kArenaMode);
  Backing backing = reserve_memory(mapping, directory.arena(), policy);
  return std::make_unique<ArenaFile>(directory, std::move(mapping), identity, std::move(backing));
}

}  // namespace

void format_arena(const arena::Arena& arena) noexcept {
  arena.header().identity = arena.spare_identity() = arena.identity();
  // Far from any other arena's, so that no ticket of another is taken for one of this.
  arena.header().purge_epoch.store(static_cast<arena::Epoch>(arena.identity().hash_seed) >> 1 | 1U << 30);
  for (std::uint32_t shard = 0; shard < arena.geometry().shard_count(); ++shard) {
    arena.directory(shard).store(arena::ShardPlace::nowhere().word);
  }
}

std::unique_ptr<ArenaFile> ArenaFile::open(const arena::Directory& directory, HugePages policy) {
  const std::string path = directory.arena();
  if (struct stat status{}; lstat(path.c_str(), &status) != 0 && errno == ENOENT) {
    unlink(draft_path(directory).c_str());
    return nullptr;
  }
  check_no_writer(directory);
  arena::Mapping mapping(path, arena::Access::read_write);
  lock_arena(directory, mapping.fd());
  // Only now is it certain that no running server is filling this draft.
  unlink(draft_path(directory).c_str());
  const arena::Identity identity = arena::read_identity(mapping.memory(), path);
  if (!arena::is_from_this_boot(mapping, identity)) {
    // Its times mean nothing now, and the disk may have any mix of its old and new pages.
    program::log("'{}' is from before the last boot, and is replaced; --snapshot keeps a cache across boots", path);
    unlink(path.c_str());
    return nullptr;
  }
  share_with_group(directory, path, kArenaMode);
  Backing backing = reserve_memory(mapping, path, policy);
  return std::make_unique<ArenaFile>(directory, std::move(mapping), identity, std::move(backing));
}

std::unique_ptr<ArenaFile> ArenaFile::create(const arena::Directory& directory, const arena::Geometry& geometry,
                                             std::uint64_t hash_seed, HugePages policy) {
  check_room_for_arena(directory.path(), geometry.arena_bytes);
  try {
    auto file = create_draft(directory, arena::make_identity(geometry, hash_seed, current_boot_id()), policy);
    format_arena(file->arena());
    return file;
  } catch (...) {
    unlink(draft_path(directory).c_str());
    throw;
  }
}

ArenaFile::ArenaFile(arena::Directory directory, arena::Mapping mapping, const arena::Identity& identity,
                     Backing backing)
    : directory_(std::move(directory)),
      mapping_(std::move(mapping)),
      arena_(mapping_.memory(), identity),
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
