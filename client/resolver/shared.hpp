#pragma once

#include <sys/mman.h>

#include <span>
#include <type_traits>
#include <utility>

#include "arena/support/base/error.hpp"

namespace larder::resolver {

// Zeroed objects that the supervisor shares with every worker that it forks later. Pages cost nothing until touched.
// A worker may die at any instant, so what lives here holds no lock and no pointer.
template <typename T>
class Shared {
  static_assert(std::is_standard_layout_v<T> && std::is_trivially_destructible_v<T>);

 public:
  explicit Shared(std::size_t count = 1) {
    if (count == 0) return;
    void* memory = ::mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
      throw os_error("out of memory for a table of " + std::to_string(count * sizeof(T)) + " bytes");
    items_ = {static_cast<T*>(memory), count};
  }
  Shared(Shared&& other) noexcept : items_(std::exchange(other.items_, {})) {}
  Shared& operator=(Shared&& other) noexcept {
    std::swap(items_, other.items_);
    return *this;
  }
  ~Shared() {
    if (!items_.empty()) ::munmap(items_.data(), items_.size_bytes());
  }

  void make_read_only() const noexcept { ::mprotect(items_.data(), items_.size_bytes(), PROT_READ); }

  [[nodiscard]] std::span<T> items() const noexcept { return items_; }
  [[nodiscard]] std::size_t size() const noexcept { return items_.size(); }
  T& operator[](std::size_t index) const noexcept { return items_[index]; }
  T* operator->() const noexcept { return items_.data(); }

 private:
  std::span<T> items_;
};

}  // namespace larder::resolver
