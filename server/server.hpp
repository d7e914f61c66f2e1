#pragma once

#include <deque>
#include <optional>

#include "arena/support/daemon/http_server.hpp"
#include "server/clients.hpp"
#include "server/host/cache_lock.hpp"
#include "server/jobs/snapshotter.hpp"

namespace larder::server {

struct Options {
  static constexpr std::size_t kDefaultBytes = 256 * kMiB;

  arena::CacheDir directory;
  std::optional<arena::Geometry> geometry;  // Without one, an arena that exists keeps its size.
  HugePages huge_pages = HugePages::automatic;
  std::string snapshot;
  Seconds snapshot_interval = 300;
  std::optional<program::Address> metrics;
  std::optional<gid_t> group;
  std::size_t max_clients = 1024;
};

// larderd: one thread that applies the rings, and in between runs jobs and answers the control socket.
class Server {
 public:
  // Takes the directory, and recovers its arena or makes one. Throws if it cannot.
  explicit Server(Options options);

  // Until SIGTERM or SIGINT. Throws if the arena is taken from it, or the last snapshot fails.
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
  [[nodiscard]] arena::Reply answer_at_once(const arena::Request& request);
  Job::State step_first_job(PendingJobs& jobs, Time now);
  [[nodiscard]] Clients::Round drain_rings(std::chrono::steady_clock::duration budget);
  [[nodiscard]] bool housekeeping(Time now);
  void check_files();
  void wait(bool briefly);
  [[nodiscard]] Snapshotter* snapshotter() noexcept { return snapshotter_ ? &*snapshotter_ : nullptr; }

  Options options_;
  program::EventLoop loop_{program::EventLoop::Timers::precise};
  bool stopping_ = false;
  std::string failure_;  // Why it stops, if not for a signal.
  program::SignalWatch on_terminate_;
  program::SignalWatch on_interrupt_;
  program::Timer alarm_;
  CacheLock lock_;
  Fd metrics_listener_;
  std::optional<Snapshotter> snapshotter_;
  Cache cache_;
  std::optional<Clients> clients_;
  std::optional<program::HttpServer> metrics_;
  PendingJobs walks_;        // Purges and resizes, one at a time.
  PendingJobs checkpoints_;  // These only wait, and must not hold up the others.
  Time last_housekeeping_ = 0;
  bool untidy_ = false;
};

}  // namespace larder::server
