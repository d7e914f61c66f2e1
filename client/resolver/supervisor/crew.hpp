#pragma once

#include <functional>

#include "client/resolver/supervisor/sockets.hpp"
#include "client/resolver/worker/worker.hpp"

namespace larder::resolver {

// Keeps the worker processes running, and on the latest setup.
class Crew {
 public:
  // `on_settled` is called whenever all workers have come to serve with the latest setup.
  Crew(program::EventLoop& loop, const StartupConfig& config, std::function<void()> on_settled);

  // Starts the workers, or replaces them one at a time. Both arguments must last until the next call.
  void run_with(const Setup& setup, int query_log);
  // Call it on SIGCHLD.
  void reap();
  // Lets the workers finish what they hold, and kills those that do not.
  void stop();

  [[nodiscard]] bool stopped() const noexcept;
  // How many of the UDP sockets have a worker that reads them.
  [[nodiscard]] std::size_t serving() const noexcept;
  [[nodiscard]] std::size_t size() const noexcept { return seats_.size(); }
  [[nodiscard]] std::uint64_t restarts() const noexcept { return restarts_; }
  [[nodiscard]] std::span<const WorkerStatus> statuses() const noexcept { return statuses_.items(); }

 private:
  struct Process {
    WorkerStatus* status = nullptr;
    pid_t pid = 0;  // 0 if there is none.
    unsigned generation = 0;
    Clock::time_point started_at;
    std::uint64_t heartbeats = 0;
    unsigned silent_ticks = 0;
    bool retiring = false;
  };
  // One set of UDP sockets, the worker that reads it, and during a reload, the one before.
  struct Seat {
    Process current;
    Process previous;
    Handover handover;
    unsigned early_deaths = 0;
    Clock::time_point start_at;
  };

  void reconcile();
  bool replace_next();
  void start(Seat& seat);
  void on_death(Seat& seat, pid_t pid, int wait_status);
  void check_heartbeats();
  void signal_all(int signal) const noexcept;

  Sockets sockets_;
  Shared<WorkerStatus> statuses_;
  std::vector<Seat> seats_;
  std::function<void()> on_settled_;
  const Setup* setup_ = nullptr;
  int query_log_ = -1;
  unsigned generation_ = 0;
  unsigned settled_generation_ = 0;
  std::uint64_t restarts_ = 0;
  bool stopping_ = false;
  program::Timer reconcile_timer_;
  program::Timer heartbeat_timer_;
  program::Timer kill_timer_;
};

}  // namespace larder::resolver
