#include "client/resolver/supervisor/supervisor.hpp"

#include <set>

#include "arena/support/daemon/http_server.hpp"
#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/service.hpp"
#include "client/resolver/signals.hpp"
#include "client/resolver/supervisor/account.hpp"
#include "client/resolver/supervisor/forked_workers.hpp"
#include "client/resolver/supervisor/metrics.hpp"
#include "client/resolver/supervisor/report_server.hpp"
#include "client/resolver/supervisor/takeover.hpp"

namespace larder::resolver {
namespace {

constexpr std::chrono::seconds kXdpRefreshInterval(1);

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

// The parent process. It owns the sockets and the settings, handles signals, and serves the metrics and reports.
class Supervisor {
 public:
  Supervisor(const ConfigSource& source, InheritedSockets inherited, bool takes_over)
      : reloader_(loop_, source, query_log_,
                  {.on_reading = [this](bool is_reading) { pool_.set_paused(is_reading); },
                   .on_new_setup = [this](Files changed) { replace_workers(changed); }}),
        account_(account_for(config().startup)),
        takeover_(loop_, config(),
                  {.sockets = [this] { return sockets_.for_takeover(); }, .on_replaced = [this] { give_way(); }}),
        sockets_(config().startup, takes_over ? with_running_resolvers(std::move(inherited)) : std::move(inherited)),
        pool_(scheduler_, workers_, config().startup.workers, [this] { announce(); }) {
    store_with_service_manager(sockets_.for_service_manager());
    if (sockets_.xdp()) xdp_timer_.start(kXdpRefreshInterval);
    if (sockets_.metrics()) http_.emplace(loop_, Fd(::dup(sockets_.metrics().get())), pages());
    query_log_.open(config().query_log);
    if (account_) account_->become();
    drop_socket_capabilities();
    query_log_.start();
    reports_.emplace(loop_, reloader_, pool_, query_log_);
  }

  void run() {
    warn_if_short_of_descriptors(config());
    program::never_wait_for_log();
    workers_.configure(reloader_.setup(), query_log_.input());
    pool_.replace_all();
    while (!pool_.stopped()) loop_.run_once();
    if (!reloader_.is_reading()) return;
    // Reading can take long and cannot be interrupted, and what it uses must not be destroyed under it.
    query_log_.finish();
    ::_exit(0);
  }

 private:
  [[nodiscard]] const Config& config() const noexcept { return reloader_.setup().config; }

  InheritedSockets with_running_resolvers(InheritedSockets inherited) {
    takeover_.take_sockets(inherited, account_ ? account_->user() : ::geteuid());
    return inherited;
  }

  program::HttpServer::Pages pages() {
    const auto readiness = [this] {
      return pool_.serving() == pool_.size() ? program::Page{.text = "ok\n"}
                                             : program::Page{503, "not every worker is serving\n"};
    };
    return {
        {"/metrics", [this] { return program::Page{.text = metrics_page(pool_, reloader_, query_log_, sockets_)}; }},
        {"/healthz", [] { return program::Page{.text = "ok\n"}; }},
        {"/readyz", readiness}};
  }

  void replace_workers(Files changed) {
    unannounced_.insert(changed);
    workers_.configure(reloader_.setup(), query_log_.input());
    pool_.replace_all();
  }

  void announce() {
    if (!std::exchange(announced_, true)) {
      std::string addresses;
      for (const Endpoint& each : sockets_.endpoints()) addresses += (addresses.empty() ? "" : ", ") + each.text();
      takeover_.finish();
      program::log("ready on {} with {} worker{}", addresses, pool_.size(), pool_.size() == 1 ? "" : "s");
      program::notify_service_manager("READY=1");
    }
    for (const Files changed : std::exchange(unannounced_, {})) {
      program::log_line(changed == Files::all ? "reloaded" : fmt::format("now using the changed {}", name_of(changed)));
    }
  }

  void on_signal(int signal) {
    if (signal == SIGCHLD) pool_.reap();
    if (signal == SIGHUP) reloader_.reload();
    if (signal == SIGTERM || signal == SIGINT) {
      begin_to_stop();
      pool_.stop();
    }
  }

  void give_way() {
    http_.reset();  // The successor shares the port, and its metrics are the ones that count.
    pool_.retire();
    begin_to_stop();
  }

  void begin_to_stop() {
    program::notify_service_manager("STOPPING=1");
    reports_.reset();
    reloader_.stop();
    takeover_.stop_offering();
  }

  program::EventLoop loop_;
  LoopScheduler scheduler_{loop_};
  QueryLogWriter query_log_;
  Reloader reloader_;
  const std::optional<Account> account_;
  Takeover takeover_;
  ListeningSockets sockets_;
  ForkedWorkers workers_{sockets_};
  WorkerPool pool_;
  std::optional<program::HttpServer> http_;
  std::optional<ReportServer> reports_;
  Signals signals_{loop_, [this](int signal) { on_signal(signal); }};
  program::Timer xdp_timer_{loop_, [this] {
                              sockets_.refresh_xdp();
                              xdp_timer_.start(kXdpRefreshInterval);
                            }};
  std::set<Files> unannounced_;  // These changes are logged once every worker has the latest Setup.
  bool announced_ = false;
};

}  // namespace

void supervise(const ConfigSource& source, bool takes_over) {
  InheritedSockets inherited = InheritedSockets::from_service_manager();
  Signals::block();
  program::raise_descriptor_limit();
  Supervisor(source, std::move(inherited), takes_over).run();
}

void check_config(const ConfigSource& source) {
  drop_socket_capabilities();
  const std::unique_ptr<Setup> setup = WatchedSetup::read(source, nullptr).setup;
  const Config& config = setup->config;
  account_for(config.startup);
  usable_listen_addresses(config.startup);
  if (config.startup.metrics) check_listen_address(*config.startup.metrics);
  QueryLogWriter::warn_unless_writable(config.query_log);
  if (config.startup.xdp.empty()) return;
  try {
    xdp::check_built_in();
    std::ignore = xdp::Interface::inspect(config.startup.xdp);
  } catch (const Error& error) {
    program::log("it would use only sockets, and no XDP: {}", error.what());
  }
}

}  // namespace larder::resolver
