#pragma once

#include <deque>
#include <optional>

#include "arena/support/daemon/http_server.hpp"
#include "server/clients.hpp"
#include "server/host/cache_lock.hpp"
#include "server/jobs/snapshotter.hpp"

namespace larder::server {

// These are larderd's command-line flags.
struct Options {
  static constexpr std::size_t kDefaultBytes = 256 * kMiB;

  arena::CacheDir directory;
  std::optional<arena::Geometry> geometry;  // If this is not given, an existing arena keeps its size.
  HugePages huge_pages = HugePages::automatic;
  std::string snapshot;
  Seconds snapshot_interval = 300;
  std::optional<program::Address> metrics;
  std::optional<gid_t> group;
  std::size_t max_clients = 1024;
};

// This is larderd's main loop. One thread applies the rings' messages, and in between runs jobs and serves the control
// socket.
class Server {
 public:
  // Locks the directory, and recovers its arena or creates one. Throws if it cannot.
  explicit Server(Options options);

  // Runs until SIGTERM or SIGINT. Throws if the arena is removed or replaced, or if the last snapshot fails.
  void run();

 private:
  struct PendingJob {
    ClientId client;
    std::unique_ptr<Job> job;
  };
  using PendingJobs = std::deque<PendingJob>;

  [[nodiscard]] std::unique_ptr<Generation> open_or_create();
  void resize_at_start();
  void announce_ready();
  void handle_request(ClientId client, const arena::Request& request);
  [[nodiscard]] std::unique_ptr<Job> make_job(const arena::Request& request);
  [[nodiscard]] arena::Reply reply_at_once(const arena::Request& request);
  Job::State step_first_job(PendingJobs& jobs, Time now);
  [[nodiscard]] Clients::DrainResult drain_rings(std::chrono::steady_clock::duration budget);
  [[nodiscard]] bool housekeeping(Time now);
  void check_files();
  void wait(bool briefly);
  [[nodiscard]] Snapshotter* snapshotter() noexcept { return snapshotter_ ? &*snapshotter_ : nullptr; }

  Options options_;
  program::EventLoop loop_{program::EventLoop::Timers::precise};
  bool stopping_ = false;
  std::string failure_;  // This says why the server is stopping, unless a signal is the reason.
  program::SignalWatch on_terminate_;
  program::SignalWatch on_interrupt_;
  program::Timer wake_timer_;
  CacheLock lock_;
  Fd metrics_listener_;
  std::optional<Snapshotter> snapshotter_;
  Cache cache_;
  std::optional<Clients> clients_;
  std::optional<program::HttpServer> metrics_;
  PendingJobs index_jobs_;   // These are purges and resizes, which run one at a time.
  PendingJobs checkpoints_;  // These only wait for a snapshot, and must not hold up the other jobs.
  Time last_housekeeping_ = 0;
  bool may_compact_ = false;
};

}  // namespace larder::server
