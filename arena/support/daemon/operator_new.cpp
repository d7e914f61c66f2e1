// Replaces operator new in the programs. mimalloc's version is compiled as C, so it cannot throw: it aborts when memory
// runs out, and ignores std::set_new_handler. mimalloc's operator delete and nothrow forms stay in use.
#include <cstdlib>

#include "arena/support/daemon/memory_guard.hpp"

namespace {

void* or_throw(void* memory) {
  if (memory == nullptr) throw larder::program::OutOfMemory();
  return memory;
}

}  // namespace

// NOLINTBEGIN(misc-new-delete-overloads, cert-dcl54-cpp): mimalloc has the matching operator delete.
void* operator new(std::size_t bytes) {
  larder::program::MemoryGuard::claim(bytes);
  return or_throw(std::malloc(bytes));
}

void* operator new(std::size_t bytes, std::align_val_t alignment) {
  larder::program::MemoryGuard::claim(bytes);
  return or_throw(std::aligned_alloc(static_cast<std::size_t>(alignment), bytes));
}

void* operator new[](std::size_t bytes) { return operator new(bytes); }

void* operator new[](std::size_t bytes, std::align_val_t alignment) { return operator new(bytes, alignment); }
// NOLINTEND(misc-new-delete-overloads, cert-dcl54-cpp)
