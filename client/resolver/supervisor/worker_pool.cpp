#include "client/resolver/supervisor/worker_pool.hpp"

#include <sys/wait.h>

#include "arena/support/daemon/log.hpp"
#include "client/resolver/signals.hpp"

namespace larder::resolver {
namespace {

constexpr Milliseconds kReconcileInterval(5);
constexpr std::chrono::seconds kHeartbeatTick(1);
// Silence is counted in ticks and not by the clock, so that a pause of the whole host does not get workers killed.
constexpr unsigned kSilentTicksForHung = 5;
constexpr std::chrono::seconds kEarlyDeath(2);
constexpr std::chrono::seconds kTimeBeforeKill(3);
constexpr std::chrono::seconds kTimeToRetireBeforeKill(10);

// Returns no pause for the first two early deaths in a row, and then one that doubles from 0.1 s up to 3.2 s.
Milliseconds restart_pause(unsigned early_deaths) {
  return Milliseconds(early_deaths < 3 ? 0 : 100 << std::min(early_deaths - 3, 5U));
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

WorkerPool::WorkerPool(Scheduler& scheduler, WorkerProcesses& processes, std::size_t size,
                       std::function<void()> on_ready)
    : scheduler_(scheduler),
      processes_(processes),
      statuses_(2 * size),
      slots_(size),
      on_ready_(std::move(on_ready)),
      reconcile_timer_(scheduler.make_timer([this] { reconcile(); })),
      heartbeat_timer_(scheduler.make_timer([this] { check_heartbeats(); })),
      kill_timer_(scheduler.make_timer([this] { signal_all(SIGKILL); })) {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    slots_[i].current.status = &statuses_[2 * i];
    slots_[i].previous.status = &statuses_[2 * i + 1];
  }
  heartbeat_timer_->start(kHeartbeatTick);
}

void WorkerPool::replace_all() {
  ++generation_;
  reconcile();
}

void WorkerPool::set_paused(bool paused) {
  paused_ = paused;
  reconcile();
}

// Takes the steps that are due towards having one serving worker of the latest generation in every slot.
void WorkerPool::reconcile() {
  if (stopping_) return;
  bool starting = false;
  bool overlapping = false;
  for (WorkerSlot& slot : slots_) {
    if (slot.current.pid == 0 && !paused_ && scheduler_.now() >= slot.start_at) start(slot);
    // The old worker reads its sockets until the new one does.
    if (slot.previous.pid != 0 && slot.current.status->serving && !std::exchange(slot.previous.retiring, true)) {
      processes_.signal(slot.previous.pid, kRetireSignal);
    }
    overlapping = overlapping || (slot.previous.pid != 0 && (!slot.previous.retiring || slot.previous.status->serving));
    starting = starting || !slot.current.status->serving;
  }
  if (overlapping || replace_next() || starting) return reconcile_timer_->start(kReconcileInterval);
  if (std::exchange(ready_generation_, generation_) != generation_) on_ready_();
}

// Starts to replace the first worker of an old generation. Returns false if there is none.
bool WorkerPool::replace_next() {
  const auto slot = std::ranges::find_if(
      slots_, [&](const WorkerSlot& some) { return some.current.pid != 0 && some.current.generation != generation_; });
  if (slot == slots_.end()) return false;
  if (slot->previous.pid == 0 && !paused_) {
    std::swap(slot->current, slot->previous);
    start(*slot);
  }
  return true;
}

void WorkerPool::start(WorkerSlot& slot) {
  WorkerStatus& status = *slot.current.status;
  const pid_t pid = processes_.start(&slot - slots_.data(), status);
  if (pid < 0) {
    program::log("cannot start a worker: {}; trying again in a second", errno_text());
    slot.start_at = scheduler_.now() + std::chrono::seconds(1);
    return;
  }
  slot.current = {.status = &status, .pid = pid, .generation = generation_, .started_at = scheduler_.now()};
}

void WorkerPool::reap() {
  int wait_status = 0;
  for (pid_t pid = 0; (pid = processes_.reap(wait_status)) > 0;) {
    for (WorkerSlot& slot : slots_) {
      if (pid == slot.current.pid || pid == slot.previous.pid) on_death(slot, pid, wait_status);
    }
  }
  reconcile();
}

void WorkerPool::on_death(WorkerSlot& slot, pid_t pid, int wait_status) {
  Process& process = pid == slot.current.pid ? slot.current : slot.previous;
  process.pid = 0;
  clear_gauges(*process.status);
  if (stopping_ || &process == &slot.previous) {
    if (wait_status != 0) program::log("worker {} {}", pid, describe_death(wait_status));
    return;
  }
  const Clock::time_point now = scheduler_.now();
  slot.early_deaths = now - process.started_at < kEarlyDeath ? slot.early_deaths + 1 : 0;
  const Milliseconds pause = restart_pause(slot.early_deaths);
  slot.start_at = now + pause;
  ++restarts_;
  program::log("worker {} {}; starting another{}", pid, describe_death(wait_status),
               pause.count() == 0 ? "" : fmt::format(" in {} ms", pause.count()));
}

void WorkerPool::check_heartbeats() {
  for (WorkerSlot& slot : slots_) {
    for (Process* process : {&slot.current, &slot.previous}) {
      if (process->pid == 0) continue;
      const std::uint64_t heartbeats = process->status->heartbeats.get();
      const bool silent = std::exchange(process->heartbeats, heartbeats) == heartbeats;
      process->silent_ticks = silent ? process->silent_ticks + 1 : 0;
      if (process->silent_ticks != kSilentTicksForHung) continue;
      program::log("worker {} has hung for {} seconds; killing it", process->pid, kSilentTicksForHung);
      processes_.signal(process->pid, SIGKILL);
    }
  }
  heartbeat_timer_->start(kHeartbeatTick);
}

void WorkerPool::stop() {
  stopping_ = true;
  if (std::exchange(has_terminated_, true)) return;
  signal_all(SIGTERM);
  kill_timer_->start(kTimeBeforeKill);
}

void WorkerPool::retire() {
  if (std::exchange(stopping_, true)) return;
  signal_all(kRetireSignal);
  kill_timer_->start(kTimeToRetireBeforeKill);
}

void WorkerPool::signal_all(int signal) const noexcept {
  for (const WorkerSlot& slot : slots_) {
    for (const pid_t pid : {slot.current.pid, slot.previous.pid}) {
      if (pid != 0) processes_.signal(pid, signal);
    }
  }
}

bool WorkerPool::stopped() const noexcept {
  return stopping_ && std::ranges::all_of(slots_, [](const WorkerSlot& slot) {
           return slot.current.pid == 0 && slot.previous.pid == 0;
         });
}

std::size_t WorkerPool::serving() const noexcept {
  // The old worker is checked first, because it stops only after the new one has begun.
  return std::ranges::count_if(
      slots_, [](const WorkerSlot& slot) { return slot.previous.status->serving || slot.current.status->serving; });
}

}  // namespace larder::resolver
