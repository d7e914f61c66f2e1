#pragma once

#include <sys/mman.h>

#include <span>
#include <type_traits>
#include <utility>

#include "arena/support/base/error.hpp"

namespace larder::resolver {

// An array of zeroed objects that the supervisor shares with every worker that it forks later. Its pages cost nothing
// until they are touched. A worker may die at any instant, so the objects must hold no lock and no pointer.
template <typename T>
class SharedArray {
  static_assert(std::is_standard_layout_v<T> && std::is_trivially_destructible_v<T>);

 public:
  explicit SharedArray(std::size_t count = 1) {
    if (count == 0) return;
    void* memory = ::mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
      throw os_error("out of memory for a table of " + std::to_string(count * sizeof(T)) + " bytes");
    elements_ = {static_cast<T*>(memory), count};
  }
  SharedArray(SharedArray&& other) noexcept : elements_(std::exchange(other.elements_, {})) {}
  SharedArray& operator=(SharedArray&& other) noexcept {
    std::swap(elements_, other.elements_);
    return *this;
  }
  ~SharedArray() {
    if (!elements_.empty()) ::munmap(elements_.data(), elements_.size_bytes());
  }

  void make_read_only() const noexcept { ::mprotect(elements_.data(), elements_.size_bytes(), PROT_READ); }

  [[nodiscard]] std::span<T> span() const noexcept { return elements_; }
  [[nodiscard]] std::size_t size() const noexcept { return elements_.size(); }
  T& operator[](std::size_t index) const noexcept { return elements_[index]; }
  T* operator->() const noexcept { return elements_.data(); }

 private:
  std::span<T> elements_;
};

}  // namespace larder::resolver
