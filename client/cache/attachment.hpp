#pragma once

#include <memory>
#include <string>

#include "arena/mapping.hpp"

namespace larder::cache {

// A handle's share in the process's one mapping of the arena. It follows the arena from file to file.
class Attachment {
 public:
  explicit Attachment(arena::Directory directory) noexcept : directory_(std::move(directory)) {}

  // Null if there is none. Makes no system call unless the arena has been retired.
  [[nodiscard]] const arena::Arena* current() noexcept {
    if (arena_ != nullptr && arena_->header().retired.load(std::memory_order_acquire) != 0) [[unlikely]] {
      refresh();
    }
    return arena_;
  }

  // Attaches to the file that now has the arena's name, if that is another.
  void refresh() noexcept;

  [[nodiscard]] const std::string& trouble() const noexcept { return trouble_; }

 private:
  const arena::Arena* arena_ = nullptr;
  std::shared_ptr<const arena::MappedArena> mapped_;
  arena::Directory directory_;
  std::string trouble_;
};

}  // namespace larder::cache
