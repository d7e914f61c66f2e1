// Runs out of memory where no caller can catch it: in a noexcept function or, given any argument, in a thread.
// test_out_of_memory.py checks how it ends.
#include <stdexcept>
#include <thread>

#include "arena/support/daemon/service.hpp"

namespace {

void* volatile kept = nullptr;

[[gnu::noinline]] void allocate_too_much() { kept = operator new (std::size_t{1} << 60); }

// With a handler that does not match, GCC calls std::terminate() without making the exception the current one.
void allocate_without_exceptions() noexcept {
  try {
    allocate_too_much();
  } catch (const std::logic_error&) {
    kept = nullptr;
  }
}

}  // namespace

int main(int argc, char**) {
  return larder::program::run_program("trial", 7, [&] {
    argc > 1 ? std::thread(allocate_too_much).join() : allocate_without_exceptions();
    return 0;
  });
}
