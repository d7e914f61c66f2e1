#include "client/cache/attachment.hpp"

#include <pthread.h>

#include <mutex>
#include <vector>

namespace larder::cache {
namespace {

// Threads share a mapping, and so its page tables.
class MappingRegistry {
 public:
  // Never destroyed: another thread may still be using it while the process exits.
  static MappingRegistry& instance() {
    static auto* const registry = new MappingRegistry;
    return *registry;
  }

  std::shared_ptr<const arena::MappedArena> open(const arena::Directory& directory) {
    const std::lock_guard lock(mutex_);
    std::erase_if(mappings_, [](const auto& mapping) { return mapping.expired(); });
    for (const auto& known : mappings_) {
      if (auto mapped = known.lock(); mapped && mapped->mapping.is_at(directory.arena())) return mapped;
    }
    auto mapped = std::make_shared<const arena::MappedArena>(arena::MappedArena::open(directory));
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
    if (!mapped_ || !mapped_->mapping.is_at(directory_.arena())) mapped_ = MappingRegistry::instance().open(directory_);
    trouble_.clear();
  } catch (const std::exception& error) {
    trouble_ = error.what();
    // An arena that was merely deleted still serves. A retired one would miss its successor's purges.
    if (mapped_ && mapped_->arena.header().retired.load(std::memory_order_acquire) != 0) mapped_.reset();
  }
  arena_ = mapped_ ? &mapped_->arena : nullptr;
}

}  // namespace larder::cache
