#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "arena/support/base/bytes.hpp"

namespace larder::fuzz {

inline void insist(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::abort();
}

// Reads a fuzzer's input as a script. Past its end, numbers are 0.
class Script {
 public:
  explicit Script(Bytes input) noexcept : rest_(input) {}

  [[nodiscard]] bool done() const noexcept { return rest_.empty(); }
  [[nodiscard]] Bytes rest() const noexcept { return rest_; }

  Bytes bytes(std::size_t most) noexcept {
    const Bytes taken = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }
  // Reads a length byte, and then that many bytes.
  Bytes piece() noexcept { return bytes(byte()); }

  template <typename T>
  T number() noexcept {
    T value{};
    copy_bytes(reinterpret_cast<std::uint8_t*>(&value), bytes(sizeof value));
    return value;
  }
  std::uint8_t byte() noexcept { return number<std::uint8_t>(); }

 private:
  Bytes rest_;
};

}  // namespace larder::fuzz

#define LARDER_FUZZ_TARGET(function)                                                                  \
  extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) { /* NOLINT(*) */ \
    function({data, size});                                                                           \
    return 0;                                                                                         \
  }
