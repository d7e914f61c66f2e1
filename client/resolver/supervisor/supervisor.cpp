#include "client/resolver/supervisor/supervisor.hpp"

#include <fcntl.h>

#include "arena/support/daemon/http_server.hpp"
#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/memory_guard.hpp"
#include "arena/support/daemon/service.hpp"
#include "client/resolver/signals.hpp"
#include "client/resolver/supervisor/account.hpp"
#include "client/resolver/supervisor/forked_workers.hpp"
#include "client/resolver/supervisor/metrics.hpp"

namespace larder::resolver {
namespace {

Error cannot_write_query_log(const std::string& path) {
  return Error{fmt::format("cannot write the query log '{}': {}; name a file in a folder that user {} may write to",
                           path, errno_text(), ::geteuid())};
}

Fd open_query_log(const std::string& path) {
  if (path.empty()) return {};
  Fd log(path == "-" ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                     : ::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0640));
  if (!log) throw cannot_write_query_log(path);
  return log;
}

std::optional<Account> account_for(const StartupConfig& config) {
  return config.user.empty() ? std::nullopt : std::optional(Account(config.user));
}

// A worker that runs out of descriptors would conclude that its upstreams are unreachable.
void warn_if_short_of_descriptors(const Config& config) {
  const std::size_t limit = program::raise_descriptor_limit();
  const std::size_t needed = config.tcp_connections + PendingQueries::kMaxPending;
  if (limit >= needed) return;
  program::log("a worker may open {} descriptors and can need {}; raise the hard limit (ulimit -Hn, LimitNOFILE)",
               limit, needed);
}

// Builds a Setup under a guard that turns a lack of memory into an error. `previous` is null except on a reload.
std::unique_ptr<Setup> make_setup(Config config, const Setup* previous) {
  const program::MemoryGuard guard;
  return std::make_unique<Setup>(std::move(config), previous);
}

// The parent process. It owns the sockets and the settings, handles signals, and serves the metrics.
class Supervisor {
 public:
  explicit Supervisor(const ConfigSource& source)
      : source_(source),
        setup_(make_setup(load_config(source), nullptr)),
        startup_(setup_->config.startup),
        account_(account_for(startup_)),
        workers_(startup_),
        pool_(scheduler_, workers_, startup_.workers, [this] { announce(); }),
        query_log_(open_query_log(setup_->config.query_log)) {
    if (startup_.metrics) http_.emplace(loop_, program::listen_tcp(*startup_.metrics), pages());
    if (account_) account_->become();
  }

  void run() {
    warn_if_short_of_descriptors(setup_->config);
    workers_.configure(*setup_, query_log_.get());
    pool_.replace_all();
    while (!pool_.stopped()) loop_.run_once();
  }

 private:
  program::HttpServer::Pages pages() {
    const auto readiness = [this] {
      return pool_.serving() == pool_.size() ? program::Page{.text = "ok\n"}
                                             : program::Page{503, "not every worker is serving\n"};
    };
    return {{"/metrics", [this] { return program::Page{.text = metrics_page(pool_, *setup_, reloads_)}; }},
            {"/healthz", [] { return program::Page{.text = "ok\n"}; }},
            {"/readyz", readiness}};
  }

  void announce() {
    if (std::exchange(announced_, true)) return program::log("reloaded");
    std::string addresses;
    for (const Address& address : startup_.listen) addresses += (addresses.empty() ? "" : ", ") + address.text();
    program::log("ready on {} with {} worker{}", addresses, pool_.size(), pool_.size() == 1 ? "" : "s");
    program::notify_service_manager("READY=1");
  }

  void on_signal(int signal) {
    if (signal == SIGCHLD) pool_.reap();
    if (signal == SIGHUP) reload();
    if (signal == SIGTERM || signal == SIGINT) {
      program::notify_service_manager("STOPPING=1");
      pool_.stop();
    }
  }

  void reload() {
    try {
      Config config = load_config(source_);
      const bool needs_restart = std::exchange(config.startup, startup_) != startup_;
      auto setup = make_setup(std::move(config), setup_.get());
      reopen_query_log(setup->config.query_log);
      if (setup_->valkey) setup_->purge_state->superseded = true;
      setup_ = std::move(setup);
      if (needs_restart) program::log("listen, workers, user and metrics stay as they were; restart to change them");
    } catch (const std::exception& error) {
      ++reloads_.failed;
      return program::log("keeping the old settings: {}", error.what());
    }
    ++reloads_.applied;
    workers_.configure(*setup_, query_log_.get());
    pool_.replace_all();
  }

  // Reopens the log, in case it has been rotated. If only root could open it, the open descriptor stays in use.
  void reopen_query_log(const std::string& path) {
    try {
      query_log_ = open_query_log(path);
    } catch (const Error& error) {
      if (path != setup_->config.query_log) throw;
      program::log("keeping the open query log: {}", error.what());
    }
  }

  const ConfigSource& source_;
  std::unique_ptr<Setup> setup_;
  const StartupConfig startup_;
  const std::optional<Account> account_;
  program::EventLoop loop_;
  LoopScheduler scheduler_{loop_};
  ForkedWorkers workers_;
  WorkerPool pool_;
  Fd query_log_;
  std::optional<program::HttpServer> http_;
  Signals signals_{loop_, [this](int signal) { on_signal(signal); }};
  Reloads reloads_;
  bool announced_ = false;
};

}  // namespace

void supervise(const ConfigSource& source) {
  Signals::block();
  program::raise_descriptor_limit();
  Supervisor(source).run();
}

void check_config(const ConfigSource& source) {
  const std::unique_ptr<Setup> setup = make_setup(load_config(source), nullptr);
  account_for(setup->config.startup);
  const std::string& log = setup->config.query_log;
  if (log.empty() || log == "-" || ::access(log.c_str(), W_OK) == 0) return;
  const std::string folder = log.substr(0, log.rfind('/') + 1) + ".";
  if (errno != ENOENT || ::access(folder.c_str(), W_OK) != 0) throw cannot_write_query_log(log);
}

}  // namespace larder::resolver
