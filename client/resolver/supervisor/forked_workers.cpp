#include "client/resolver/supervisor/forked_workers.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/service.hpp"
#include "client/resolver/supervisor/account.hpp"

namespace larder::resolver {
namespace {

// A worker that kept the supervisor's other descriptors would hold its metrics connections open.
void close_all_but(std::vector<int> kept) {
  std::ranges::sort(kept);
  int first = STDERR_FILENO + 1;
  for (const int fd : kept) {
    if (fd > first) ::close_range(first, fd - 1, 0);
    first = std::max(first, fd + 1);
  }
  ::close_range(first, ~0U, 0);
}

}  // namespace

pid_t ForkedWorkers::start(std::size_t slot, WorkerStatus& status) {
  const pid_t supervisor = ::getpid();
  if (const pid_t pid = ::fork(); pid != 0) return pid;

  // The child must never return or throw, since it would then run the supervisor's destructors.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != supervisor) ::_exit(1);
  try {
    std::vector<int> kept = sockets_.descriptors(slot);
    kept.push_back(query_log_);
    close_all_but(std::move(kept));
    // Without XDP, a resolver that stays root may rely on its privileges to reach another user's cache.
    if (!setup_->config.startup.xdp.empty()) drop_all_capabilities();
    const auto make_listeners = [&](program::EventLoop& loop, Responder& responder) {
      return sockets_.make_listeners(slot, loop, responder, *setup_, status);
    };
    run_worker({*setup_, status, make_listeners, query_log_, slot == 0});
    ::_exit(0);
  } catch (const std::bad_alloc&) {
    program::exit_out_of_memory();
  } catch (const std::exception& error) {
    program::log_line(error.what());
  } catch (...) {
    std::terminate();
  }
  ::_exit(1);
}

void ForkedWorkers::signal(pid_t pid, int number) noexcept { ::kill(pid, number); }

pid_t ForkedWorkers::reap(int& wait_status) noexcept { return ::waitpid(-1, &wait_status, WNOHANG); }

}  // namespace larder::resolver
