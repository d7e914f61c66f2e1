#include "bench/programs/heap.hpp"

#include <mimalloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <new>

#include "arena/page_size.hpp"
#include "arena/support/base/bytes.hpp"

namespace larder::bench {
namespace {

thread_local HeapCounts this_heap;

void* allocate(std::size_t size) {
  ++this_heap.allocations;
  this_heap.live_bytes += size;
  auto* block = static_cast<std::uint8_t*>(mi_new(size));
  // mimalloc leaves a block of over a gibibyte on small pages, which would handicap the larger tables.
  if (size >= kGiB) {
    const std::size_t huge_page = arena::transparent_huge_page_size();
    const std::size_t lead = -reinterpret_cast<std::uintptr_t>(block) % huge_page;
    ::madvise(block + lead, (size - lead) / huge_page * huge_page, MADV_HUGEPAGE);
  }
  return block;
}

}  // namespace

HeapCounts heap_counts() noexcept { return this_heap; }

void use_huge_pages(bool wanted) noexcept {
  mi_option_set_enabled(mi_option_large_os_pages, wanted);
  if (!wanted) ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

}  // namespace larder::bench

void* operator new(std::size_t size) { return larder::bench::allocate(size); }

// Containers and boxes pass the size that they free, so counting needs no lookup in the allocator's tables.
void operator delete(void* block, std::size_t size) noexcept {
  larder::bench::this_heap.live_bytes -= size;
  mi_free(block);
}

void operator delete(void* block) noexcept { mi_free(block); }
