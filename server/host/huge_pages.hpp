#pragma once

#include <string>

#include "arena/mapping.hpp"

namespace larder::server {

enum class HugePages { automatic, require, off };

// Says how much of an arena is on huge pages.
struct Backing {
  std::size_t hugepage_bytes = 0;
  std::string shortfall;  // If some of the arena is on plain pages, this gives the cause and the remedy.
};

// Holds the facts from which describe_shortfall() works out a cause.
struct HugePageOutcome {
  std::size_t arena_bytes = 0;
  std::size_t hugepage_bytes = 0;
  std::size_t huge_page_size = 0;
  bool on_tmpfs = true;
  int collapse_failure = 0;  // This is the last errno of MADV_COLLAPSE.
};

// Returns one line that says how much is on huge pages, why the rest is not, and the remedy. Returns an empty string if
// the whole arena is on huge pages.
[[nodiscard]] std::string describe_shortfall(const HugePageOutcome& outcome);

// Allocates all of the mapped file's memory now, so that no later access can raise SIGBUS. It uses huge pages where
// they are wanted and available, and keeps the file's contents. Throws if there is not enough memory.
[[nodiscard]] Backing reserve_memory(const arena::Mapping& mapping, const std::string& path, HugePages policy);

}  // namespace larder::server
