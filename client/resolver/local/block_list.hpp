#pragma once

#include <deque>
#include <string>
#include <vector>

#include "arena/support/base/random.hpp"
#include "client/resolver/local/lower_name.hpp"
#include "client/resolver/shared.hpp"

namespace larder::resolver {

// The blocked names, as a read-only table of 64-bit hashes that all workers share: 12 bytes a name. The seed is secret,
// so with a million names, one lookup in 10^13 matches by chance and nobody can choose which.
class BlockList {
 public:
  // Logs the lines that it skips. Throws if a file cannot be read, or is not a list of names at all.
  explicit BlockList(const std::vector<std::string>& paths);

  // Whether the name, or one above it, is listed.
  [[nodiscard]] bool blocks(const LowerName& name) const noexcept;
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  void read(const std::string& path, std::deque<std::uint64_t>& hashes) const;
  [[nodiscard]] std::uint64_t hash_of(Bytes name) const noexcept;
  // The slot that holds `hash`, or the empty one where it belongs.
  [[nodiscard]] std::uint64_t& slot_for(std::uint64_t hash) const noexcept;

  std::uint64_t seed_ = random_seed();
  std::size_t size_ = 0;
  Shared<std::uint64_t> slots_{0};
};

}  // namespace larder::resolver
