#pragma once

#include <memory>
#include <optional>
#include <string>

#include "arena/mapping.hpp"
#include "arena/support/base/file_id.hpp"

namespace larder::cache {

// A handle's reference to the process's one mapping of the arena. It moves to the new file when the arena is replaced.
class Attachment {
 public:
  explicit Attachment(arena::CacheDir directory) : directory_(std::move(directory)), arena_path_(directory_.arena()) {}

  // Returns null if there is no arena. It makes no system call unless the arena has been retired.
  [[nodiscard]] const arena::Arena* current() noexcept {
    if (arena_ != nullptr && arena_->header().retired.load(std::memory_order_acquire) != 0) [[unlikely]] {
      refresh();
    }
    return arena_;
  }

  // Attaches to the file that now has the arena's name, if that is another. If there is none that this program can
  // read, it still lets go of an arena that has lost the name.
  void refresh() noexcept;

  [[nodiscard]] const std::string& last_error() const noexcept { return last_error_; }

 private:
  [[nodiscard]] bool may_still_have_name() const noexcept;

  const arena::Arena* arena_ = nullptr;
  std::shared_ptr<const arena::MappedArena> mapped_;
  arena::CacheDir directory_;
  std::string arena_path_;
  std::optional<FileId> directory_id_;  // This is the cache directory as it was when the arena was mapped.
  std::string last_error_;
};

}  // namespace larder::cache
