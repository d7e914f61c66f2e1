#include "client/common/fleet/purge_applier.hpp"

#include "arena/control.hpp"
#include "client/common/fleet/host_files.hpp"
#include "client/common/fleet/retried_step.hpp"
#include "client/common/purge/purge.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::fleet {
namespace {

constexpr std::chrono::milliseconds kRetryInterval{200};
// This bounds the memory that purges take while larderd is away. Past it, the whole arena is purged instead.
constexpr std::size_t kMaxBacklogTargets = 65536;

std::string describe_purge(std::span<const Target> targets) {
  constexpr std::size_t kMaxNamed = 8;
  std::string text = "for the fleet";
  for (const Target& target : targets.first(std::min(targets.size(), kMaxNamed))) {
    text += ", " + dns::name_text(text_bytes(target.name)) + (target.subtree ? " and its subtree" : "");
  }
  return targets.size() > kMaxNamed ? text + " and " + std::to_string(targets.size() - kMaxNamed) + " more" : text;
}

}  // namespace

PurgeApplier::PurgeApplier(arena::CacheDir directory, const program::Address& listener, SharedPurgeState& purge_state,
                           Counters& counters)
    : directory_(std::move(directory)),
      listener_(listener),
      purge_state_(purge_state),
      counters_(counters),
      applied_at_start_(load_applied_purges(directory_, listener)),
      submitted_(applied_at_start_) {
  // A worker that died may have left its own count here.
  purge_state_.pending_purges = 0;
}

void PurgeApplier::Backlog::append(Backlog newer) {
  targets.insert(targets.end(), newer.targets.begin(), newer.targets.end());
  purge_count += newer.purge_count;
  if (purge_count > kMaxBacklogTargets) targets = {Target{}};
  log = std::move(newer.log);
  servers = std::move(newer.servers);
}

// The targets are computed now rather than when larderd is ready. By then a horizon may have replaced their lines, and
// the whole arena would have to be purged.
void PurgeApplier::submit(const PurgeSet& log, std::vector<net::Endpoint> servers) {
  Backlog added{.targets = log.targets_since(submitted_), .log = log, .servers = std::move(servers)};
  added.purge_count = added.targets.size();
  submitted_ = log;
  purge_state_.pending_purges += added.purge_count;

  const std::scoped_lock lock(mutex_);
  if (!queued_) queued_ = Backlog();
  queued_->append(std::move(added));
  has_queued_.notify_one();
}

void PurgeApplier::run() {
  RetriedStep purging("apply the fleet's purges");
  RetriedStep saving("note the fleet's purges in the cache directory");
  PurgeSet applied = applied_at_start_;
  Backlog backlog;
  bool is_applied = true;
  bool is_saved = true;
  for (;;) {
    if (std::optional<Backlog> added = take_queued(!is_applied || !is_saved)) {
      backlog.append(std::move(*added));
      is_applied = is_saved = false;
    }
    if (!is_applied && purging.attempt([&] { apply(backlog); })) {
      applied = backlog.log;
      is_applied = true;
      is_saved = false;
    }
    is_saved = is_saved || saving.attempt([&] {
      save_applied_purges(directory_, listener_, applied);
      save_servers(directory_, backlog.servers);
    });
    purge_state_.first_attempt_done = true;
  }
}

// Waits for the next submit(). With `must_retry`, it gives up when the retry is due.
std::optional<PurgeApplier::Backlog> PurgeApplier::take_queued(bool must_retry) {
  std::unique_lock lock(mutex_);
  const auto is_queued = [this] { return queued_.has_value(); };
  if (must_retry) {
    has_queued_.wait_for(lock, kRetryInterval, is_queued);
  } else {
    has_queued_.wait(lock, is_queued);
  }
  return std::exchange(queued_, std::nullopt);
}

void PurgeApplier::apply(Backlog& backlog) {
  // Fail at once if larderd is away. purge_entries() would wait for it, and this thread retries anyway.
  if (!arena::connect_control(directory_)) throw Error(arena::connect_failure(directory_, errno));
  // This runs even with no targets, so that a resolver that lacks permission to purge logs that when it starts.
  purge::purge_entries(directory_, {purge::NameSet(backlog.targets)}, describe_purge(backlog.targets),
                       std::chrono::milliseconds(500));
  backlog.targets.clear();
  purge_state_.pending_purges -= backlog.purge_count;
  counters_.purges += std::exchange(backlog.purge_count, 0);
}

}  // namespace larder::fleet
