// This program's operator new counts each allocation, and passes it on to mimalloc.
#pragma once

#include <cstdint>

namespace larder::bench {

struct HeapCounts {
  std::uint64_t allocations = 0;  // This includes those that have been freed.
  std::uint64_t live_bytes = 0;   // These are the sizes asked for, before mimalloc rounds them up.
};

// Returns the counts of the calling thread.
[[nodiscard]] HeapCounts heap_counts() noexcept;

void use_huge_pages(bool wanted) noexcept;

}  // namespace larder::bench
