#include "client/resolver/supervisor/crew.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <cstring>

#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/service.hpp"
#include "client/resolver/signals.hpp"

namespace larder::resolver {
namespace {

constexpr Milliseconds kReconcilePause(5);
constexpr std::chrono::seconds kHeartbeatTick(1);
// Counted in ticks and not by the clock, so that time for which the whole host stood still is not held against one.
constexpr unsigned kSilentTicksForHung = 5;
constexpr std::chrono::seconds kEarlyDeath(2);
constexpr std::chrono::seconds kTimeBeforeKill(3);

// Nothing for the first two early deaths in a row, then from 0.1 s up to 3.2 s.
Milliseconds restart_pause(unsigned early_deaths) {
  return Milliseconds(early_deaths < 3 ? 0 : 100 << std::min(early_deaths - 3, 5U));
}

// A worker that kept the supervisor's other descriptors would hold its metrics connections open.
void close_all_but(const Post& post) {
  std::vector<int> kept{STDERR_FILENO, post.query_log, post.handover.sending_end(), post.handover.receiving_end()};
  kept.insert(kept.end(), post.udp_sockets.begin(), post.udp_sockets.end());
  kept.insert(kept.end(), post.tcp_sockets.begin(), post.tcp_sockets.end());
  std::ranges::sort(kept);
  int first = STDERR_FILENO + 1;
  for (const int fd : kept) {
    if (fd > first) ::close_range(first, fd - 1, 0);
    first = std::max(first, fd + 1);
  }
  ::close_range(first, ~0U, 0);
}

// It never returns into the supervisor's frames, whose destructors are not the child's to run.
[[noreturn]] void become_worker(const Post& post, pid_t supervisor) noexcept {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != supervisor) ::_exit(1);
  try {
    close_all_but(post);
    run_worker(post);
    ::_exit(0);
  } catch (const std::bad_alloc&) {
    program::exit_out_of_memory();
  } catch (const std::exception& error) {
    program::log_line(error.what());
    ::_exit(1);
  }
}

std::string describe_death(int wait_status) {
  if (WIFSIGNALED(wait_status)) return fmt::format("was ended by signal {}", WTERMSIG(wait_status));
  return fmt::format("exited with {}", WEXITSTATUS(wait_status));
}

void clear_gauges(WorkerStatus& status) {
  status.serving = status.cache_connected = false;
  status.pending_misses.set(0);
  status.tcp_connections.set(0);
}

}  // namespace

Crew::Crew(program::EventLoop& loop, const StartupConfig& config, std::function<void()> on_settled)
    : sockets_(config),
      statuses_(2 * config.workers),
      seats_(config.workers),
      on_settled_(std::move(on_settled)),
      reconcile_timer_(loop, [this] { reconcile(); }),
      heartbeat_timer_(loop, [this] { check_heartbeats(); }),
      kill_timer_(loop, [this] { signal_all(SIGKILL); }) {
  for (std::size_t i = 0; i < seats_.size(); ++i) {
    seats_[i].current.status = &statuses_[2 * i];
    seats_[i].previous.status = &statuses_[2 * i + 1];
  }
  heartbeat_timer_.start(kHeartbeatTick);
}

void Crew::run_with(const Setup& setup, int query_log) {
  setup_ = &setup;
  query_log_ = query_log;
  ++generation_;
  reconcile();
}

// Takes each step that is due towards one serving, up-to-date worker in every seat.
void Crew::reconcile() {
  if (stopping_) return;
  bool in_flux = false;
  bool overlapping = false;
  for (Seat& seat : seats_) {
    if (seat.current.pid == 0 && Clock::now() >= seat.start_at) start(seat);
    // The old worker reads its sockets until the new one does.
    if (seat.previous.pid != 0 && seat.current.status->serving && !std::exchange(seat.previous.retiring, true)) {
      ::kill(seat.previous.pid, kRetireSignal);
    }
    overlapping = overlapping || (seat.previous.pid != 0 && (!seat.previous.retiring || seat.previous.status->serving));
    in_flux = in_flux || !seat.current.status->serving;
  }
  if (overlapping || replace_next() || in_flux) return reconcile_timer_.start(kReconcilePause);
  if (std::exchange(settled_generation_, generation_) != generation_) on_settled_();
}

// False if no worker is out of date.
bool Crew::replace_next() {
  const auto seat = std::ranges::find_if(
      seats_, [&](const Seat& some) { return some.current.pid != 0 && some.current.generation != generation_; });
  if (seat == seats_.end()) return false;
  if (seat->previous.pid == 0) {
    std::swap(seat->current, seat->previous);
    start(*seat);
  }
  return true;
}

void Crew::start(Seat& seat) {
  const std::size_t index = &seat - seats_.data();
  WorkerStatus& status = *seat.current.status;
  const Post post{*setup_, status, sockets_.udp(index), sockets_.tcp(), seat.handover, query_log_, index == 0};
  const pid_t supervisor = ::getpid();
  const pid_t pid = ::fork();
  if (pid == 0) become_worker(post, supervisor);
  if (pid < 0) {
    program::log("cannot start a worker: {}; trying again in a second", errno_text());
    seat.start_at = Clock::now() + std::chrono::seconds(1);
    return;
  }
  seat.current = {.status = &status, .pid = pid, .generation = generation_, .started_at = Clock::now()};
}

void Crew::reap() {
  int wait_status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &wait_status, WNOHANG)) > 0;) {
    for (Seat& seat : seats_) {
      if (pid == seat.current.pid || pid == seat.previous.pid) on_death(seat, pid, wait_status);
    }
  }
  reconcile();
}

void Crew::on_death(Seat& seat, pid_t pid, int wait_status) {
  Process& process = pid == seat.current.pid ? seat.current : seat.previous;
  process.pid = 0;
  clear_gauges(*process.status);
  if (stopping_ || &process == &seat.previous) {
    if (wait_status != 0) program::log("worker {} {}", pid, describe_death(wait_status));
    return;
  }
  const Clock::time_point now = Clock::now();
  seat.early_deaths = now - process.started_at < kEarlyDeath ? seat.early_deaths + 1 : 0;
  const Milliseconds pause = restart_pause(seat.early_deaths);
  seat.start_at = now + pause;
  ++restarts_;
  program::log("worker {} {}; starting another{}", pid, describe_death(wait_status),
               pause.count() == 0 ? "" : fmt::format(" in {} ms", pause.count()));
}

void Crew::check_heartbeats() {
  for (Seat& seat : seats_) {
    for (Process* process : {&seat.current, &seat.previous}) {
      if (process->pid == 0) continue;
      const std::uint64_t heartbeats = process->status->heartbeats.get();
      const bool silent = std::exchange(process->heartbeats, heartbeats) == heartbeats;
      process->silent_ticks = silent ? process->silent_ticks + 1 : 0;
      if (process->silent_ticks != kSilentTicksForHung) continue;
      program::log("worker {} has hung for {} seconds; killing it", process->pid, kSilentTicksForHung);
      ::kill(process->pid, SIGKILL);
    }
  }
  heartbeat_timer_.start(kHeartbeatTick);
}

void Crew::stop() {
  if (std::exchange(stopping_, true)) return;
  signal_all(SIGTERM);
  kill_timer_.start(kTimeBeforeKill);
}

void Crew::signal_all(int signal) const noexcept {
  for (const Seat& seat : seats_) {
    for (const pid_t pid : {seat.current.pid, seat.previous.pid}) {
      if (pid != 0) ::kill(pid, signal);
    }
  }
}

bool Crew::stopped() const noexcept {
  return stopping_ &&
         std::ranges::all_of(seats_, [](const Seat& seat) { return seat.current.pid == 0 && seat.previous.pid == 0; });
}

std::size_t Crew::serving() const noexcept {
  // The old worker first: it stops only after the new one has begun.
  return std::ranges::count_if(
      seats_, [](const Seat& seat) { return seat.previous.status->serving || seat.current.status->serving; });
}

}  // namespace larder::resolver
