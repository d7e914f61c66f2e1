#include "arena/background_release.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <new>
#include <optional>
#include <utility>

namespace larder::arena {
namespace {

// Each thread joins the one that started before it, so joining the newest waits for them all.
struct ReleaseThreads {
  std::mutex mutex;
  std::optional<pthread_t> newest;
  bool unloading = false;
};
constinit ReleaseThreads release_threads;

struct ReleaseJob {
  Mapping mapping;
  std::optional<pthread_t> previous_thread;
};

// The process's other threads cannot map or unmap anything while the kernel empties page tables, so this empties them a
// slice at a time.
void unmap_in_slices(Mapping mapping) noexcept {
  const MutableBytes memory = mapping.memory();
  const std::size_t slice = round_up(8 * kMiB, mapping.huge_page_size());
  for (std::size_t at = 0; at < memory.size(); at += slice) {
    madvise(&memory[at], std::min(slice, memory.size() - at), MADV_DONTNEED);
  }
}

void* run_release_job(void* argument) noexcept {
  const std::unique_ptr<ReleaseJob> job(static_cast<ReleaseJob*>(argument));
  // A real-time priority, inherited from a worker, would keep that worker off its core until the job is done.
  if (const int policy = sched_getscheduler(0); policy == SCHED_FIFO || policy == SCHED_RR) {
    const sched_param ordinary{};
    pthread_setschedparam(pthread_self(), SCHED_OTHER, &ordinary);
  }
  unmap_in_slices(std::move(job->mapping));
  if (job->previous_thread) pthread_join(*job->previous_thread, nullptr);
  return nullptr;
}

// A forked child has none of the release threads, so it must not inherit a mutex that one of them holds.
void register_release_fork_handlers() noexcept {
  pthread_atfork([] { release_threads.mutex.lock(); }, [] { release_threads.mutex.unlock(); },
                 [] {
                   release_threads.newest.reset();
                   release_threads.mutex.unlock();
                 });
}

// Runs at exit() and at dlclose(), which would otherwise unmap the code that a thread is running.
[[gnu::destructor]] void join_release_threads() noexcept {
  std::unique_lock lock(release_threads.mutex);
  release_threads.unloading = true;
  const std::optional<pthread_t> newest = std::exchange(release_threads.newest, std::nullopt);
  lock.unlock();
  if (newest) pthread_join(*newest, nullptr);
}

// Returns true if the thread has started, and then the thread owns the job.
bool start_release_thread(ReleaseJob* job) noexcept {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, register_release_fork_handlers);
  const std::lock_guard lock(release_threads.mutex);
  if (release_threads.unloading) return false;
  job->previous_thread = release_threads.newest;

  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, run_release_job, job) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (started) release_threads.newest = thread;
  return started;
}

}  // namespace

void release_in_background(Mapping mapping) noexcept {
  mapping.withhold_from_children();
  auto* job = new (std::nothrow) ReleaseJob{std::move(mapping)};
  if (job != nullptr && !start_release_thread(job)) delete job;
}

}  // namespace larder::arena
