#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "arena/mapping.hpp"

namespace larder::cache {

// A handle's share in the process's one mapping of the arena. It follows the arena from file to file.
class Attachment {
 public:
  explicit Attachment(arena::CacheDir directory) : directory_(std::move(directory)), arena_path_(directory_.arena()) {}

  // Null if there is none. Makes no system call unless the arena has been retired.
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
  using FileId = std::pair<dev_t, ino_t>;

  // Empty, with errno set, if the path cannot be looked up.
  [[nodiscard]] static std::optional<FileId> id_of(const std::string& path) noexcept;
  [[nodiscard]] bool may_still_have_name() const noexcept;

  const arena::Arena* arena_ = nullptr;
  std::shared_ptr<const arena::MappedArena> mapped_;
  arena::CacheDir directory_;
  std::string arena_path_;
  std::optional<FileId> directory_id_;  // As it was when the arena was mapped.
  std::string last_error_;
};

}  // namespace larder::cache
