#pragma once

#include <string>
#include <vector>

#include "client/cli/inspect/sample.hpp"

namespace larder::cli {

struct Bin {
  std::string label;
  std::uint64_t entries = 0;
};

// Holds the histograms and byte counts of `larder stats`, over the unexpired entries. If only a sample was read, the
// histograms are scaled to the whole arena.
struct EntryStats {
  Coverage coverage;
  // These four counts are not scaled, so they give only proportions.
  std::uint64_t name_bytes = 0;
  std::uint64_t record_data_bytes = 0;
  std::uint64_t value_bytes = 0;   // These are the whole entries of the values that programs keep.
  std::uint64_t header_bytes = 0;  // Headers are lengths, times, types, flags, tags and padding.

  std::vector<Bin> sizes;   // Each label is the bin's upper bound, in bytes.
  std::vector<Bin> ttls;    // Each label is the bin's upper bound, in seconds left.
  std::vector<Bin> types;   // The commonest type comes first.
  std::vector<Bin> spaces;  // Each label is a space's name, which may hold any bytes.

  [[nodiscard]] static EntryStats collect(const arena::Arena& arena, const WalkLimit& limit);
};

}  // namespace larder::cli
