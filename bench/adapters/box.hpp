#pragma once

#include <memory>
#include <span>
#include <utility>

namespace larder::bench {

// Works like Rust's Box<[T]>: it holds a pointer and a size, and allocates exactly that size.
template <typename T>
class Box {
 public:
  Box() = default;
  template <typename Iterator>
  Box(Iterator first, Iterator last) {
    if (first == last) return;
    const auto size = static_cast<std::size_t>(last - first);
    items_ = {std::allocator<T>().allocate(size), size};
    std::uninitialized_copy(first, last, items_.data());
  }
  Box(const Box& other) : Box(other.begin(), other.end()) {}
  Box(Box&& other) noexcept : items_(std::exchange(other.items_, {})) {}
  Box& operator=(Box&& other) noexcept {
    std::swap(items_, other.items_);
    return *this;
  }
  ~Box() {
    if (items_.empty()) return;
    std::destroy(items_.begin(), items_.end());
    std::allocator<T>().deallocate(items_.data(), items_.size());
  }

  [[nodiscard]] const T* begin() const noexcept { return items_.data(); }
  [[nodiscard]] const T* end() const noexcept { return items_.data() + items_.size(); }
  [[nodiscard]] std::size_t size() const noexcept { return items_.size(); }

 private:
  std::span<T> items_;
};

}  // namespace larder::bench
