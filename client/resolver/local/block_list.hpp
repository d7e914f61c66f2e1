#pragma once

#include <deque>
#include <string>
#include <vector>

#include "arena/support/base/random.hpp"
#include "client/resolver/local/lower_name.hpp"
#include "client/resolver/shared_array.hpp"

namespace larder::resolver {

// The blocked names, kept as a read-only table of 64-bit hashes that all workers share. A name takes 12 bytes. With a
// million names, one lookup in 10^13 matches by chance, and since the seed is secret nobody can choose which.
class BlockList {
 public:
  // Reads the files, and logs the lines that it skips. Throws if a file cannot be read, or is not a list of names.
  explicit BlockList(const std::vector<std::string>& paths);

  // Returns true if the name or any of its parent domains is listed.
  [[nodiscard]] bool blocks(const LowerName& name) const noexcept;
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  void read(const std::string& path, std::deque<std::uint64_t>& hashes) const;
  [[nodiscard]] std::uint64_t hash_of(Bytes name) const noexcept;
  // Returns the slot that holds `hash`, or else the empty slot where it belongs.
  [[nodiscard]] std::uint64_t& slot_for(std::uint64_t hash) const noexcept;

  std::uint64_t seed_ = random_seed();
  std::size_t size_ = 0;
  SharedArray<std::uint64_t> slots_{0};
};

}  // namespace larder::resolver
