#pragma once

#include <fmt/core.h>

#include <chrono>
#include <cstdio>
#include <string>

namespace larder::bench {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const noexcept {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Builds a command's result, which is one line of JSON whose values are all numbers.
class Figures {
 public:
  template <typename Number>
  Figures& add(std::string_view name, Number value) {
    members_ += fmt::format("{}\"{}\": {}", members_.empty() ? "" : ", ", name, value);
    return *this;
  }
  void print() const {
    fmt::print("{{{}}}\n", members_);
    std::fflush(stdout);
  }

 private:
  std::string members_;
};

// Divides, but returns 0 for a zero divisor, since JSON has no NaN.
template <typename Total, typename Count>
[[nodiscard]] double per(Total total, Count count) noexcept {
  return count == 0 ? 0 : static_cast<double>(total) / static_cast<double>(count);
}

}  // namespace larder::bench
