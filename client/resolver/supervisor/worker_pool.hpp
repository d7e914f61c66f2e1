#pragma once

#include <functional>

#include "client/resolver/worker/status.hpp"

namespace larder::resolver {

// The system calls that WorkerPool needs. ForkedWorkers makes real processes, and unit tests substitute their own.
class WorkerProcesses {
 public:
  virtual ~WorkerProcesses() = default;
  // Starts a worker for a slot, and returns its process ID. Returns -1 and sets errno if it cannot.
  virtual pid_t start(std::size_t slot, WorkerStatus& status) = 0;
  virtual void signal(pid_t pid, int number) noexcept = 0;
  // Returns the ID of a worker that has exited, as waitpid() does. If there is none, it returns 0 or less.
  virtual pid_t reap(int& wait_status) noexcept = 0;
};

// Keeps a fixed number of workers running: it restarts those that die, kills those that hang, and replaces them all
// after a reload.
class WorkerPool {
 public:
  // `on_ready` is called once all workers are serving, after the start and after each reload.
  WorkerPool(Scheduler& scheduler, WorkerProcesses& processes, std::size_t size, std::function<void()> on_ready);

  // Begins a new generation of workers. It starts them, or replaces the running ones one at a time.
  void replace_all();
  // While paused, the pool starts no process. It catches up afterwards.
  void set_paused(bool paused);
  // Collects the workers that have exited, and restarts them. Call it on SIGCHLD.
  void reap();
  // Asks the workers to finish their queries and exit, and kills those that take too long.
  void stop();
  // Does the same, but gives each miss all the time that it may take. stop() may follow, to cut that short.
  void retire();

  [[nodiscard]] bool stopped() const noexcept;
  // Returns how many slots have a worker that is serving.
  [[nodiscard]] std::size_t serving() const noexcept;
  [[nodiscard]] std::size_t size() const noexcept { return slots_.size(); }
  [[nodiscard]] std::uint64_t restarts() const noexcept { return restarts_; }
  [[nodiscard]] std::span<const WorkerStatus> statuses() const noexcept { return statuses_.span(); }

 private:
  struct Process {
    WorkerStatus* status = nullptr;
    pid_t pid = 0;  // This is 0 while no process runs.
    unsigned generation = 0;
    Clock::time_point started_at;
    std::uint64_t heartbeats = 0;
    unsigned silent_ticks = 0;
    bool retiring = false;
  };
  // The place of one worker in the pool. During a reload it also holds the worker that is being replaced.
  struct WorkerSlot {
    Process current;
    Process previous;
    // This counts the workers in a row that died soon after they started.
    unsigned early_deaths = 0;
    Clock::time_point start_at;
  };

  void reconcile();
  bool replace_next();
  void start(WorkerSlot& slot);
  void on_death(WorkerSlot& slot, pid_t pid, int wait_status);
  void check_heartbeats();
  void signal_all(int signal) const noexcept;

  Scheduler& scheduler_;
  WorkerProcesses& processes_;
  SharedArray<WorkerStatus> statuses_;
  std::vector<WorkerSlot> slots_;
  std::function<void()> on_ready_;
  unsigned generation_ = 0;
  unsigned ready_generation_ = 0;
  std::uint64_t restarts_ = 0;
  bool paused_ = false;
  bool stopping_ = false;
  bool has_terminated_ = false;
  std::unique_ptr<Timer> reconcile_timer_;
  std::unique_ptr<Timer> heartbeat_timer_;
  std::unique_ptr<Timer> kill_timer_;
};

}  // namespace larder::resolver
