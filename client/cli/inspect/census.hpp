#pragma once

#include <string>
#include <vector>

#include "client/cli/inspect/sample.hpp"

namespace larder::cli {

struct Bin {
  std::string label;
  std::uint64_t entries = 0;
};

// What the unexpired entries are made of. Counts are estimates for the whole arena unless the coverage is whole.
struct Census {
  Coverage coverage;
  // These three are of the sample alone: they give proportions.
  std::uint64_t name_bytes = 0;
  std::uint64_t record_data_bytes = 0;
  std::uint64_t header_bytes = 0;  // All the rest: lengths, times, types, flags, tags and padding.

  std::vector<Bin> sizes;  // Each label is the most that the bin holds: bytes, and seconds left.
  std::vector<Bin> ttls;
  std::vector<Bin> types;  // The commonest first.

  [[nodiscard]] static Census take(const arena::Arena& arena, const WalkLimit& limit);
};

}  // namespace larder::cli
