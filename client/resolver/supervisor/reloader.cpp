#include "client/resolver/supervisor/reloader.hpp"

#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/memory_guard.hpp"
#include "client/resolver/config/upstream_lists.hpp"

namespace larder::resolver {
namespace {

constexpr Milliseconds kFilePollInterval(500);

std::map<Files, FileChanges> watch_files(const Config& config) {
  std::vector<std::string> resolv_confs;
  resolv_confs.reserve(config.resolv_confs.size());
  for (const auto& [path, file] : config.resolv_confs) resolv_confs.push_back(path);
  std::vector<std::string> lists = config.block_lists;
  lists.insert(lists.end(), config.allow_lists.begin(), config.allow_lists.end());
  return {{Files::resolv_confs, FileChanges(std::move(resolv_confs))},
          {Files::hosts, FileChanges(config.hosts)},
          {Files::lists, FileChanges(std::move(lists))}};
}

// The guard turns a lack of memory into an error.
std::unique_ptr<Setup> make_setup(Config config, const Setup* previous, Files changed) {
  const program::MemoryGuard guard;
  if (changed == Files::all || changed == Files::resolv_confs) {
    fill_upstream_lists(config, previous != nullptr ? &previous->config : nullptr);
  }
  return std::make_unique<Setup>(std::move(config), previous, changed);
}

}  // namespace

WatchedSetup WatchedSetup::read(const ConfigSource& source, const Setup* previous) {
  Config config = load_config(source);
  if (previous != nullptr && std::exchange(config.startup, previous->config.startup) != previous->config.startup) {
    program::log("listen, workers, user, metrics and xdp stay as they were; restart to change them");
  }
  WatchedSetup result{.watched = watch_files(config)};
  result.setup = make_setup(std::move(config), previous, Files::all);
  // A download can pause midway, so a good list is replaced only when its owner says that the new one is whole.
  if (result.setup->block_list.unusable_files() == 0) result.watched.erase(Files::lists);
  return result;
}

std::string_view name_of(Files files) noexcept {
  constexpr std::array<std::string_view, 4> kNames{"upstreams", "hosts files", "lists", "settings"};
  return kNames[static_cast<std::size_t>(files)];
}

Reloader::Reloader(program::EventLoop& loop, const ConfigSource& source, QueryLogWriter& query_log, Callbacks callbacks)
    : source_(source),
      query_log_(query_log),
      callbacks_(std::move(callbacks)),
      current_(WatchedSetup::read(source, nullptr)),
      poll_timer_(loop, [this] { poll_files(); }),
      job_(loop, [this](const std::exception_ptr& failure) { finish_reading(failure); }) {
  poll_timer_.start(kFilePollInterval);
}

void Reloader::reload() {
  reload_is_due_ = job_.running();
  if (!reload_is_due_) start_reading(Files::all);
}

void Reloader::poll_files() {
  poll_timer_.start(kFilePollInterval);
  if (job_.running()) return;
  query_log_.check();
  for (auto& [files, changes] : current_.watched) {
    if (changes.poll()) return start_reading(files);
  }
}

void Reloader::start_reading(Files files) {
  if (stopped_) return;
  reading_ = files;
  callbacks_.on_reading(true);
  job_.start([this] { read(); });
}

// This runs on the job's thread.
void Reloader::read() {
  if (reading_ == Files::all) {
    next_ = WatchedSetup::read(source_, &setup());
    query_log_.open(next_.setup->config.query_log);
  } else {
    next_ = {make_setup(setup().config, &setup(), reading_), current_.watched};
  }
}

void Reloader::finish_reading(const std::exception_ptr& failure) {
  const unsigned count = reading_ == Files::all ? 1 : 0;
  try {
    if (failure) std::rethrow_exception(failure);
    query_log_.start();
    install();
    reloads_.applied += count;
    if (count != 0) reloads_.last_error.clear();
  } catch (const std::exception& error) {
    program::log("keeping the old {}: {}", name_of(reading_), error.what());
    reloads_.failed += count;
    if (count != 0) reloads_.last_error = error.what();
  }
  next_ = {};
  program::MemoryGuard::release_freed_memory();
  callbacks_.on_reading(false);
  if (reload_is_due_) reload();
}

void Reloader::install() {
  Setup& old = *current_.setup;
  // A DHCP client often writes the same servers again. The workers can then stay, with their open connections.
  if (reading_ == Files::resolv_confs && have_same_upstreams(old.config, next_.setup->config)) {
    old.config.resolv_confs = std::move(next_.setup->config.resolv_confs);
    return;
  }
  if (old.valkey) old.purge_state->superseded = true;
  std::swap(current_, next_);
  callbacks_.on_new_setup(reading_);
}

}  // namespace larder::resolver
