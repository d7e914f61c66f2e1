#include "client/lib/cache/attachment.hpp"

#include <pthread.h>

#include <cerrno>
#include <mutex>
#include <vector>

#include "arena/background_release.hpp"

namespace larder::cache {
namespace {

// Freeing a replaced arena can take long, and its last owner may be in the middle of a lookup. So another thread does
// it.
struct ReleaseArena {
  std::string path;

  void operator()(arena::MappedArena* mapped) const noexcept {
    if (!mapped->mapping.is_at(path)) arena::release_in_background(std::move(mapped->mapping));
    delete mapped;
  }
};

// Lets all of a process's threads share one mapping of an arena, and so its page tables.
class MappingRegistry {
 public:
  // The registry is never destroyed, because another thread may still be using it while the process exits.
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
  // A forked child must not inherit the mutex in a locked state, since the thread that held it does not exist there.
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
    // A retired arena that still has its file name stays in use: the server stopped before it renamed the new one.
    if (!mapped_ || !mapped_->mapping.is_at(arena_path_)) {
      mapped_ = MappingRegistry::instance().open(directory_);
      directory_id_ = FileId::of(directory_.path());
    }
    last_error_.clear();
  } catch (const std::exception& error) {
    // Purges go to whichever file has the name, so an arena that has lost it would serve purged answers.
    if (mapped_ && !may_still_have_name()) mapped_.reset();
    last_error_ = error.what();
  }
  arena_ = mapped_ ? &mapped_->arena : nullptr;
}

// A program that drops its privileges or calls chroot() can no longer look the name up, though purges still reach its
// arena. So the arena is kept until something shows that the name is gone.
bool Attachment::may_still_have_name() const noexcept {
  if (mapped_->arena.header().retired.load(std::memory_order_acquire) != 0) return false;
  if (mapped_->mapping.is_deleted()) return false;
  const std::optional<FileId> directory = FileId::of(directory_.path());
  if (!directory) return true;
  return directory == directory_id_ && !FileId::of(arena_path_) && errno == EACCES;
}

}  // namespace larder::cache
