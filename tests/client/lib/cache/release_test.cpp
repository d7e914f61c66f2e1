// How a client lets go of an arena that has been replaced. The linker sends munmap and pthread_create through this
// file.
#include <dlfcn.h>
#include <doctest/doctest.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "client/lib/cache/admin.hpp"
#include "client/lib/cache/attachment.hpp"
#include "client/lib/include/larder/larder.h"
#include "tests/support/larderd.hpp"

namespace larder::cache {
namespace {

// Another thread's munmap() of this address waits until the address is cleared.
std::atomic<const void*> held_address;
std::atomic<bool> held_with_signals_blocked;
bool refuse_threads = false;

template <typename Condition>
bool eventually(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + test::kTimeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

void hold_if_asked(const void* address) {
  if (address != held_address || gettid() == getpid()) return;
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  held_with_signals_blocked = sigismember(&blocked, SIGTERM) == 1 && sigismember(&blocked, SIGUSR1) == 1;
  eventually([&] { return address != held_address; });
}

// Whether this process maps, or has open, a deleted arena in `directory`.
bool holds_deleted_arena(const arena::CacheDir& directory) {
  const std::string name = directory.arena() + " (deleted)";
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with(name)) return true;
  }
  std::error_code closed_meanwhile;
  return std::ranges::any_of(fs::directory_iterator("/proc/self/fd"),
                             [&](const auto& fd) { return fs::read_symlink(fd, closed_meanwhile) == name; });
}

struct Resized {
  Resized() { attachment.refresh(); }

  void resize(std::size_t bytes) const { Admin(server.directory(), test::kTimeout).resize(bytes); }
  [[nodiscard]] bool holds_old_arena() const { return holds_deleted_arena(server.directory()); }

  test::Larderd server;
  Attachment attachment{server.directory()};
};

TEST_CASE_FIXTURE(Resized, "a lookup leaves the old arena to another thread, and a forked child inherits none of it") {
  for (const std::size_t size : {10 * kMiB, 8 * kMiB}) {
    held_with_signals_blocked = false;
    held_address = attachment.current()->at(0);
    resize(size);
    CHECK(attachment.current()->geometry().arena_bytes == size);
    REQUIRE(holds_old_arena());
    CHECK(eventually([] { return held_with_signals_blocked.load(); }));
    CHECK(test::Child([&] { return holds_old_arena(); }).wait() == 0);
    held_address = nullptr;
    CHECK(eventually([&] { return !holds_old_arena(); }));
  }
}

TEST_CASE_FIXTURE(Resized, "a program that may start no thread releases the old arena itself") {
  resize(10 * kMiB);
  REQUIRE(holds_old_arena());
  refuse_threads = true;
  CHECK(attachment.current()->geometry().arena_bytes == 10 * kMiB);
  refuse_threads = false;
  CHECK_FALSE(holds_old_arena());
}

TEST_CASE("dlclose waits until the old arena has been released") {
  test::Larderd server;
  const auto load_resize_and_unload = [&] {
    void* library = dlopen(LIBLARDER_PATH, RTLD_NOW);
    if (library == nullptr) return 2;
    larder_cache* cache = nullptr;
    reinterpret_cast<decltype(&larder_open)>(dlsym(library, "larder_open"))(server.directory().path().c_str(), &cache);
    Admin(server.directory(), test::kTimeout).resize(10 * kMiB);
    if (!holds_deleted_arena(server.directory())) return 3;
    reinterpret_cast<decltype(&larder_close)>(dlsym(library, "larder_close"))(cache);
    dlclose(library);
    return holds_deleted_arena(server.directory()) ? 1 : 0;
  };
  CHECK(test::Child(load_resize_and_unload).wait() == 0);
}

}  // namespace
}  // namespace larder::cache

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names.
extern "C" {
int __real_munmap(void* address, std::size_t bytes);
int __real_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*), void* argument);

int __wrap_munmap(void* address, std::size_t bytes) {
  larder::cache::hold_if_asked(address);
  return __real_munmap(address, bytes);
}

int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*), void* argument) {
  return larder::cache::refuse_threads ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}
}
// NOLINTEND(readability-identifier-naming)
