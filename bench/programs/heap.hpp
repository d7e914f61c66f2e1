// A counting allocator: this program's operator new, over mimalloc.
#pragma once

#include <cstdint>

namespace larder::bench {

struct HeapCounts {
  std::uint64_t allocations = 0;  // Ever made.
  std::uint64_t live_bytes = 0;   // As asked for, before rounding to a size class.
};

// This thread's.
[[nodiscard]] HeapCounts heap_counts() noexcept;

void use_huge_pages(bool wanted) noexcept;

}  // namespace larder::bench
