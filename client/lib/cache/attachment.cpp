#include "client/lib/cache/attachment.hpp"

#include <pthread.h>
#include <sys/stat.h>

#include <cerrno>
#include <mutex>
#include <vector>

#include "arena/background_release.hpp"

namespace larder::cache {
namespace {

// The last handle to leave an arena may be in a lookup, and the arena's memory may have to be freed with it.
struct ReleaseArena {
  std::string path;

  void operator()(arena::MappedArena* mapped) const noexcept {
    if (!mapped->mapping.is_at(path)) arena::release_in_background(std::move(mapped->mapping));
    delete mapped;
  }
};

// Threads share a mapping, and so its page tables.
class MappingRegistry {
 public:
  // Never destroyed: another thread may still be using it while the process exits.
  static MappingRegistry& instance() {
    static auto* const registry = new MappingRegistry;
    return *registry;
  }

  std::shared_ptr<const arena::MappedArena> open(const arena::CacheDir& directory) {
    const std::lock_guard lock(mutex_);
    std::erase_if(mappings_, [](const auto& mapping) { return mapping.expired(); });
    for (const auto& known : mappings_) {
      if (auto mapped = known.lock(); mapped && mapped->mapping.is_at(directory.arena())) return mapped;
    }
    ReleaseArena release{directory.arena()};
    std::shared_ptr<arena::MappedArena> mapped(new arena::MappedArena(arena::MappedArena::open(directory)),
                                               std::move(release));
    mappings_.push_back(mapped);
    return mapped;
  }

 private:
  // A child must not inherit the lock from a thread that it does not have.
  MappingRegistry() {
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  std::mutex mutex_;
  std::vector<std::weak_ptr<const arena::MappedArena>> mappings_;
};

}  // namespace

void Attachment::refresh() noexcept {
  try {
    // A retired arena that still has its name is still the truth: the server stopped before the rename.
    if (!mapped_ || !mapped_->mapping.is_at(arena_path_)) {
      mapped_ = MappingRegistry::instance().open(directory_);
      directory_id_ = id_of(directory_.path());
    }
    last_error_.clear();
  } catch (const std::exception& error) {
    // Purges go to whichever file has the name, so an arena that has lost it would serve purged answers.
    if (mapped_ && !may_still_have_name()) mapped_.reset();
    last_error_ = error.what();
  }
  arena_ = mapped_ ? &mapped_->arena : nullptr;
}

std::optional<Attachment::FileId> Attachment::id_of(const std::string& path) noexcept {
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

// A program that drops its privileges or calls chroot() can no longer look the name up, though purges still reach its
// arena. So the arena is kept until something shows that the name is gone.
bool Attachment::may_still_have_name() const noexcept {
  if (mapped_->arena.header().retired.load(std::memory_order_acquire) != 0) return false;
  if (mapped_->mapping.is_deleted()) return false;
  const std::optional<FileId> directory = id_of(directory_.path());
  if (!directory) return true;
  return directory == directory_id_ && !id_of(arena_path_) && errno == EACCES;
}

}  // namespace larder::cache
