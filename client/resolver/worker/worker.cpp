#include "client/resolver/worker/worker.hpp"

#include "arena/support/daemon/log.hpp"
#include "client/common/fleet/follower.hpp"
#include "client/resolver/signals.hpp"
#include "client/resolver/sources/connection_pool.hpp"
#include "client/resolver/sources/fetch.hpp"
#include "client/resolver/sources/merging_source.hpp"
#include "client/resolver/sources/upstream_source.hpp"
#include "client/resolver/sources/valkey_source.hpp"
#include "client/resolver/worker/renewer.hpp"

namespace larder::resolver {
namespace {

constexpr std::chrono::seconds kWorkerTick(1);
constexpr std::chrono::seconds kTimeToStop(1);
constexpr std::chrono::seconds kTimeToRetire = 2 * Fetch::kTimeLimit;

class Worker {
 public:
  explicit Worker(const WorkerContext& context)
      : context_(context),
        cache_(arena::CacheDir(context.setup.config.directory), context.setup.config.cache),
        query_log_(context.query_log, context.setup, context.status.query_log_drops),
        connections_(loop_, context.setup.tls.get()),
        misses_(scheduler_, context.setup, cache_, make_sources(), context.status, recorder_),
        responder_(context.setup, cache_, misses_, context.status, recorder_),
        listeners_(context.make_listeners(loop_, responder_)) {}

  void run() {
    tick();
    finish_turn();
    context_.status.serving = true;
    while (!retiring_ ||
           (exit_deadline_.running() && (misses_.busy() || std::ranges::any_of(listeners_, &Listener::busy)))) {
      loop_.run_once();
      finish_turn();
    }
  }

 private:
  // Returns the sources in the order in which a miss asks them.
  std::vector<AnswerSource*> make_sources() {
    const Setup& setup = context_.setup;
    if (!setup.valkey) return {&merging_source_, &upstream_source_};
    remote_cache_.emplace(loop_, *setup.valkey, cache_.settings(), setup.purge_state[0], context_.status.fleet,
                          context_.is_first);
    return {&merging_source_, &valkey_source_.emplace(*remote_cache_, cache_), &upstream_source_};
  }

  // Sends what the callbacks of this turn of the event loop have queued, so that it leaves in batches.
  void finish_turn() {
    do {
      connections_.flush();
      misses_.flush();
      for (const auto& listener : listeners_) listener->flush();
    } while (misses_.needs_flush());
    query_log_.flush();
  }

  void tick() {
    context_.status.heartbeats.add();
    connections_.close_idle(scheduler_.now());
    if (remote_cache_) remote_cache_->update_gauge();
    for (const auto& listener : listeners_) listener->tick();
    watch_cache();
    renewer_.tick();
    ticker_.start(kWorkerTick);
  }

  void watch_cache() {
    cache::Handle& handle = cache_.handle();
    handle.maintain();
    context_.status.cache_connected = handle.connected();
    if (!context_.is_first || handle.last_error() == cache_error_) return;
    cache_error_ = handle.last_error();
    if (cache_error_.empty()) {
      program::log("connected to the cache");
    } else {
      program::log("not caching new answers: {}", cache_error_);
    }
  }

  // A terminal sends SIGINT and SIGHUP to the workers too, but only the supervisor acts on those.
  void on_signal(int signal) {
    if (signal != SIGTERM && signal != kRetireSignal) return;
    retiring_ = true;
    renewer_.stop();
    exit_deadline_.start(signal == SIGTERM ? kTimeToStop : kTimeToRetire);
    for (const auto& listener : listeners_) listener->retire();
    context_.status.serving = false;
  }

  const WorkerContext& context_;
  program::EventLoop loop_;
  LoopScheduler scheduler_{loop_};
  dns::AnswerCache cache_;
  QueryLog query_log_;
  ReplyRecorder recorder_{context_.status, query_log_};
  ConnectionPool connections_;
  MergingSource merging_source_{scheduler_, cache_.handle(), [this] { context_.status.miss_waits.add(); }};
  UpstreamSource upstream_source_{scheduler_, connections_, cache_};
  std::optional<fleet::RemoteCache> remote_cache_;
  std::optional<ValkeySource> valkey_source_;
  MissHandler misses_;
  Renewer renewer_{scheduler_, cache_, context_.setup.config.prefetch, [this](const dns::Lookup& due) {
                     if (misses_.refresh(due.query, std::nullopt, due.expires_at)) context_.status.prefetches.add();
                   }};
  Responder responder_;
  Listeners listeners_;
  Signals signals_{loop_, [this](int signal) { on_signal(signal); }};
  program::Timer ticker_{loop_, [this] { tick(); }};
  program::Timer exit_deadline_{loop_, [] {}};
  bool retiring_ = false;
  std::string cache_error_;
};

}  // namespace

void run_worker(const WorkerContext& context) {
  if (const Setup& setup = context.setup; setup.valkey && context.is_first) {
    fleet::start_purge_follower(*setup.valkey, arena::CacheDir(setup.config.directory),
                                setup.config.startup.listen.front().address, setup.purge_state[0],
                                context.status.fleet);
  }
  std::make_unique<Worker>(context)->run();
}

}  // namespace larder::resolver
