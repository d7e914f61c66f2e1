#pragma once

#include <string>

#include "arena/mapping.hpp"

namespace larder::server {

enum class HugePages { automatic, require, off };

struct Backing {
  std::size_t hugepage_bytes = 0;
  std::string shortfall;  // If that is not all of it: why, and the remedy.
};

// What came of asking for huge pages.
struct HugePageOutcome {
  std::size_t arena_bytes = 0;
  std::size_t hugepage_bytes = 0;
  std::size_t huge_page_size = 0;
  bool on_tmpfs = true;
  int collapse_failure = 0;  // The last errno of MADV_COLLAPSE.
};

// How much is on huge pages, why not all, and the remedy. Empty if the whole arena is.
[[nodiscard]] std::string describe_shortfall(const HugePageOutcome& outcome);

// Gives every byte of the mapped file its memory now, so that no later access can raise SIGBUS, on huge pages where
// that is wanted and possible. Keeps the file's contents. Throws if the memory is not to be had.
[[nodiscard]] Backing reserve_memory(const arena::Mapping& mapping, const std::string& path, HugePages policy);

}  // namespace larder::server
