#include "server/server.hpp"

#include <csignal>
#include <thread>

#include "arena/string_list.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/service.hpp"
#include "arena/support/daemon/units.hpp"
#include "server/jobs/purge_job.hpp"
#include "server/jobs/resize_job.hpp"
#include "server/metrics.hpp"

namespace larder::server {
namespace {

// While inserts keep coming, the server polls at the short interval and takes them in batches, so that they need not
// wake it one by one.
constexpr std::chrono::milliseconds kShortWait(1);
constexpr std::chrono::milliseconds kLongWait(50);
// After a slice of other work, the rings may take this many times as long to catch up.
constexpr int kRingsShare = 3;

template <typename List>
List require_list(std::optional<List> list) {
  if (!list) throw Error("the request's list is malformed");
  return std::move(*list);
}

std::optional<Snapshotter> make_snapshotter(const Options& options) {
  if (options.snapshot.empty()) return std::nullopt;
  return std::make_optional<Snapshotter>(options.snapshot, options.snapshot_interval, current_time());
}

}  // namespace

// Opening the arena takes longest, so everything else that can fail comes first.
Server::Server(Options options)
    : options_(std::move(options)),
      on_terminate_(loop_, SIGTERM, [this] { stopping_ = true; }),
      on_interrupt_(loop_, SIGINT, [this] { stopping_ = true; }),
      wake_timer_(loop_, [] {}),
      lock_(options_.directory, options_.group),
      metrics_listener_(options_.metrics ? program::listen_tcp(*options_.metrics) : Fd()),
      snapshotter_(make_snapshotter(options_)),
      cache_(open_or_create()) {
  if (const std::string& shortfall = cache_.file()->backing().shortfall; !shortfall.empty())
    program::log_line(shortfall);
  resize_at_start();
  clients_.emplace(loop_, options_.directory, cache_, options_.max_clients,
                   [this](ClientId client, const arena::Request& request) { handle_request(client, request); });
  if (metrics_listener_) {
    const auto page = [this] {
      clients_->collect_tallies();
      return program::Page{.text = render_metrics(cache_, *clients_, snapshotter())};
    };
    metrics_.emplace(loop_, std::move(metrics_listener_), program::HttpServer::Pages{{"/metrics", page}});
  }
}

std::unique_ptr<Generation> Server::open_or_create() {
  const arena::CacheDir& directory = options_.directory;
  if (std::unique_ptr<ArenaFile> file = ArenaFile::open(directory, options_.huge_pages)) {
    auto recovered = std::make_unique<Generation>(std::move(file), current_time());
    if (const Damage& damage = recovered->store.damage_at_start(); damage.any()) {
      program::log("'{}' was damaged: {} entries are lost, and {} index shards{} were mended", directory.arena(),
                   damage.lost_entries, damage.repaired_shards, damage.repaired_header ? " and the header" : "");
    }
    program::log("recovered {} entries from '{}'", recovered->store.entries(), directory.arena());
    return recovered;
  }
  const arena::Geometry geometry = options_.geometry.value_or(arena::Geometry::for_size(Options::kDefaultBytes));
  auto created = std::make_unique<Generation>(
      ArenaFile::create(directory, geometry, random_seed(), options_.huge_pages), current_time());
  // The arena is filled before it gets its name, so a crash leaves no half-filled arena to be taken for the whole
  // cache.
  if (snapshotter_) snapshotter_->restore(created->store);
  created->file->publish();
  return created;
}

void Server::resize_at_start() {
  if (!options_.geometry) return;
  try {
    ResizeJob job(cache_, options_.directory, *options_.geometry, options_.huge_pages);
    for (Job::State state{}; (state = job.step(current_time())) != Job::State::done;) {
      if (state == Job::State::waiting) std::this_thread::sleep_for(kShortWait);
    }
  } catch (const Error& error) {
    program::log("keeping the old size, since a resize needs room for both arenas: {}", error.what());
  }
}

void Server::announce_ready() {
  const std::size_t bytes = cache_.store().arena().geometry().arena_bytes;
  program::never_wait_for_log();
  program::log("ready in '{}': {} entries in {}, of which {} on huge pages", options_.directory.path(),
               cache_.store().entries(), program::format_size(bytes),
               program::format_size(cache_.file()->backing().hugepage_bytes));
  program::notify_service_manager("READY=1");
}

void Server::run() {
  announce_ready();
  std::chrono::steady_clock::duration last_slice{};
  while (!stopping_) {
    const Clients::DrainResult drained = drain_rings(kRingsShare * last_slice);
    const Time now = current_time();
    const auto slice_start = std::chrono::steady_clock::now();
    const Job::State jobs = std::min(step_first_job(index_jobs_, now), step_first_job(checkpoints_, now));
    const bool compacting = housekeeping(now);
    clients_->offer_renewals();
    last_slice = std::chrono::steady_clock::now() - slice_start;
    if (drained.has_backlog || jobs == Job::State::working || compacting) {
      loop_.run_ready();
    } else {
      wait(drained.expects_more || jobs == Job::State::waiting);
    }
  }
  program::notify_service_manager("STOPPING=1");
  index_jobs_.clear();
  metrics_.reset();
  clients_.reset();
  // If another server holds the directory now, leave the snapshot to that server.
  if (snapshotter_ && (failure_.empty() || lock_.renew())) snapshotter_->write_last(cache_, current_time());
  if (!failure_.empty()) throw Error(failure_);
  program::log("stopped; the arena keeps serving its {} entries", cache_.store().entries());
}

// Drains the rings at least once, and then until none has a backlog or the time budget is spent.
Clients::DrainResult Server::drain_rings(std::chrono::steady_clock::duration budget) {
  const auto deadline = std::chrono::steady_clock::now() + budget;
  Clients::DrainResult drained;
  do {
    drained = clients_->drain(current_time());
  } while (drained.has_backlog && std::chrono::steady_clock::now() < deadline);
  return drained;
}

void Server::wait(bool briefly) {
  clients_->set_attention(briefly ? arena::Attention::dozing : arena::Attention::asleep);
  // A client that queued a message before that store may have sent no wake-up.
  const bool has_queued = clients_->any_queued();
  wake_timer_.start(briefly || has_queued ? kShortWait : kLongWait);
  loop_.run_once();
}

// Does the work that is due once a second, and compacts one segment. Returns whether there may be more to compact.
bool Server::housekeeping(Time now) {
  if (std::exchange(last_housekeeping_, now) != now) {
    check_files();
    clients_->collect_tallies();
    cache_.estimator().publish(now);
    if (snapshotter_) snapshotter_->poll(cache_, now);
    may_compact_ = true;
  }
  return may_compact_ = may_compact_ && cache_.store().compact_one_segment(now);
}

// Puts back the lock and the control socket if they were removed, and stops if the cache is no longer this server's.
void Server::check_files() {
  const arena::CacheDir& directory = options_.directory;
  try {
    if (!cache_.file()->is_published()) {
      // No purge could reach this arena any more, so its readers must let go of it.
      cache_.store().arena().header().retired.store(1);
      throw Error("'" + directory.arena() + "' was removed or replaced; if systemd's RemoveIPC did that, run " +
                  "larderd as a system user");
    }
    // A second server that is about to be refused holds the lock for a moment, but leaves the socket alone.
    const bool has_lock = lock_.renew();
    if (clients_->is_reachable()) return;
    if (!has_lock && FileId::of(directory.socket())) {
      throw Error("another larderd has taken over '" + directory.path() + "', after its lock file was removed");
    }
    clients_->listen();
    program::log("'{}' was removed or replaced; made it again", directory.socket());
  } catch (const Error& error) {
    stopping_ = true;
    failure_ = error.what();
  }
}

void Server::handle_request(ClientId client, const arena::Request& request) {
  try {
    if (std::unique_ptr<Job> job = make_job(request)) {
      (request.command == arena::Command::checkpoint ? checkpoints_ : index_jobs_).push_back({client, std::move(job)});
    } else {
      clients_->reply(client, reply_at_once(request));
    }
  } catch (const Error& error) {
    clients_->reply(client, {false, 0, error.what()});
  }
}

// Returns null for a request that needs no job.
std::unique_ptr<Job> Server::make_job(const arena::Request& request) {
  switch (request.command) {
    case arena::Command::purge: return std::make_unique<PurgeJob>(cache_, snapshotter(), request.range);
    case arena::Command::log_purge:
      return std::make_unique<LogPurgeJob>(snapshotter(), require_list(arena::parse_ranges(request.list)));
    case arena::Command::resize:
      return std::make_unique<ResizeJob>(cache_, options_.directory, arena::Geometry::for_size(request.number),
                                         options_.huge_pages);
    case arena::Command::checkpoint: return snapshotter_ ? snapshotter_->checkpoint(cache_) : nullptr;
    default: return nullptr;
  }
}

arena::Reply Server::reply_at_once(const arena::Request& request) {
  if (request.command == arena::Command::key_endings) {
    const EndingCounts& endings = cache_.store().endings();
    return {true, endings.unlisted_keys(), endings.list()};
  }
  if (request.command == arena::Command::begin_purge) cache_.begin_purge(request.range);
  if (request.command == arena::Command::erase) cache_.erase(require_list(arena::parse_list(request.list)));
  return {};
}

// Runs one step of the first job. Returns `done` only when no job is left.
Job::State Server::step_first_job(PendingJobs& jobs, Time now) {
  if (jobs.empty()) return Job::State::done;
  arena::Reply reply;
  try {
    if (const Job::State state = jobs.front().job->step(now); state != Job::State::done) return state;
    reply.number = jobs.front().job->result();
  } catch (const std::exception& error) {
    program::log_line(error.what());
    reply = {false, 0, error.what()};
  }
  const ClientId client = jobs.front().client;
  jobs.pop_front();
  clients_->reply(client, reply);
  return jobs.empty() ? Job::State::done : Job::State::working;
}

}  // namespace larder::server
