#pragma once

#include <vector>

#include "arena/support/base/random.hpp"

namespace larder::resolver {

// A set of hashes that takes two bytes for each, and wrongly says yes to about one in 200 others. All the bits for one
// hash lie in one word, so a test reads one cache line. It does not use a hash's lowest byte.
class BloomFilter {
 public:
  explicit BloomFilter(std::size_t capacity = 0) : words_(capacity / 4 + 1) {}

  void add(std::uint64_t hash) noexcept { words_[index_of(hash)] |= bits_of(hash); }
  [[nodiscard]] bool may_have(std::uint64_t hash) const noexcept {
    return (~words_[index_of(hash)] & bits_of(hash)) == 0;
  }
  void prefetch(std::uint64_t hash) const noexcept { __builtin_prefetch(&words_[index_of(hash)]); }

 private:
  [[nodiscard]] std::size_t index_of(std::uint64_t hash) const noexcept {
    return scale_to(static_cast<std::uint32_t>(hash >> 32), static_cast<std::uint32_t>(words_.size()));
  }
  static std::uint64_t bits_of(std::uint64_t hash) noexcept {
    const auto bit = [hash](unsigned shift) { return std::uint64_t{1} << (hash >> shift & 63); };
    return bit(8) | bit(14) | bit(20) | bit(26);
  }

  std::vector<std::uint64_t> words_;
};

}  // namespace larder::resolver
