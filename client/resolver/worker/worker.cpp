#include "client/resolver/worker/worker.hpp"

#include "arena/support/daemon/log.hpp"
#include "client/common/fleet/follower.hpp"
#include "client/resolver/listeners/tcp_listener.hpp"
#include "client/resolver/listeners/udp_listener.hpp"
#include "client/resolver/signals.hpp"

namespace larder::resolver {
namespace {

constexpr std::chrono::seconds kWorkerTick(1);
constexpr std::chrono::seconds kTimeToStop(1);
constexpr std::chrono::seconds kTimeToRetire = 2 * Fetch::kTimeLimit;

class Worker {
 public:
  explicit Worker(const Post& post)
      : post_(post),
        cache_(arena::CacheDir(post.setup.config.directory), post.setup.config.cache),
        journal_(post.status, post.query_log),
        misses_(loop_, post.setup, cache_, journal_, post.is_first),
        responder_(post.setup, cache_, misses_, journal_),
        tcp_(loop_, post.tcp_sockets, post.handover, post.setup.config, responder_, post.status) {
    for (std::size_t i = 0; i < post.udp_sockets.size(); ++i) {
      udp_.emplace_back(loop_, post.udp_sockets[i], post.setup.config.startup.listen[i], responder_);
    }
  }

  void run() {
    tick();
    post_.status.serving = true;
    while (!leaving_ || (leave_by_.running() && (misses_.size() != 0 || !tcp_.empty()))) {
      loop_.run_once();
      finish_turn();
    }
  }

 private:
  // Callbacks only queue their output, so that it leaves in batches.
  void finish_turn() {
    do {
      misses_.flush();
      tcp_.flush();
    } while (misses_.needs_flush());
    for (UdpListener& listener : udp_) listener.flush();
    journal_.flush();
  }

  void tick() {
    post_.status.heartbeats.add();
    misses_.tick();
    tcp_.tick();
    watch_cache();
    ticker_.start(kWorkerTick);
  }

  void watch_cache() {
    cache::Handle& handle = cache_.handle();
    handle.maintain();
    post_.status.cache_connected = handle.connected();
    if (!post_.is_first || handle.last_error() == cache_error_) return;
    cache_error_ = handle.last_error();
    if (cache_error_.empty()) {
      program::log("connected to the cache");
    } else {
      program::log("not caching new answers: {}", cache_error_);
    }
  }

  // A terminal sends SIGINT and SIGHUP to the workers too. Those are the supervisor's to act on.
  void on_signal(int signal) {
    if (signal != SIGTERM && signal != kRetireSignal) return;
    leaving_ = true;
    leave_by_.start(signal == SIGTERM ? kTimeToStop : kTimeToRetire);
    for (UdpListener& listener : udp_) listener.stop_receiving();
    tcp_.retire();
    post_.status.serving = false;
  }

  const Post& post_;
  program::EventLoop loop_;
  dns::AnswerCache cache_;
  Journal journal_;
  Misses misses_;
  Responder responder_;
  TcpListener tcp_;
  std::list<UdpListener> udp_;
  Signals signals_{loop_, [this](int signal) { on_signal(signal); }};
  program::Timer ticker_{loop_, [this] { tick(); }};
  program::Timer leave_by_{loop_, [] {}};
  bool leaving_ = false;
  std::string cache_error_;
};

}  // namespace

void run_worker(const Post& post) {
  if (const Setup& setup = post.setup; setup.valkey && post.is_first) {
    fleet::start_follower(*setup.valkey, arena::CacheDir(setup.config.directory), setup.config.startup.listen.front(),
                          setup.purge_state[0], post.status.fleet);
  }
  std::make_unique<Worker>(post)->run();
}

}  // namespace larder::resolver
