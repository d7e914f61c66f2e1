#include "client/common/fleet/follower.hpp"

#include <thread>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/common/fleet/purge_applier.hpp"
#include "client/common/fleet/purge_log.hpp"
#include "client/common/fleet/retried_step.hpp"

namespace larder::fleet {
namespace {

// A poll checks only the log's length and its last line, which can miss a change, so the whole log is read this often.
constexpr std::chrono::minutes kWholeReadInterval{5};

// Polls the purge log. Each successful read renews the lease in SharedPurgeState, so this thread must never block on
// anything but Valkey.
class Follower {
 public:
  Follower(const valkey::Config& config, PurgeApplier& applier, SharedPurgeState& purge_state, Counters& counters)
      : config_(config),
        applier_(applier),
        purge_state_(purge_state),
        counters_(counters),
        session_(config, std::chrono::milliseconds(0)),
        known_(applier.applied_at_start()) {}

  // The purge versions are published before the arena is purged. A worker that takes a purged value from Valkey
  // therefore had its miss before larderd began the purge, and larderd refuses or erases its insert.
  [[noreturn]] void run() {
    for (;; session_.wait(kPollInterval)) {
      const std::chrono::steady_clock::time_point asked_at = std::chrono::steady_clock::now();
      const bool is_read = reading_.attempt([&] { read(asked_at); });
      if (has_new_lines_) purge_state_.purge_versions.publish(known_);
      if (is_read) {
        purge_state_.lease_expires_at = asked_at + SharedPurgeState::kLease;
      } else {
        read_whole_at_ = {};
      }
      if (std::exchange(has_new_lines_, false) || known_nodes_ != session_.cluster().known_nodes()) submit();
      if (!lost_.empty() || needs_trim_) repairing_.attempt([&] { repair(); });
    }
  }

 private:
  void read(std::chrono::steady_clock::time_point now) {
    if (now >= read_whole_at_ || !read_tail()) {
      read_whole();
      read_whole_at_ = now + kWholeReadInterval;
    }
    // A standalone server that has become a replica still serves a log, which may lack the latest purges. A cluster's
    // replica redirects the read instead.
    if (session_.cluster().known_nodes().empty() && valkey::is_lone_replica(session_.try_call(0, {"HELLO"}))) {
      throw Error(fmt::format("Valkey at {}: {}", config_.first().address.text(), valkey::kReplicaError));
    }
  }

  // Reads the lines after the last known one. Returns false if that line is no longer at the same rank in the log.
  bool read_tail() {
    const std::set<std::string>& ours = known_.lines();
    const std::vector<std::string> lines = read_log(session_, ours.empty() ? 0 : ours.size() - 1);
    if (!ours.empty() && (lines.empty() || lines.front() != *ours.rbegin())) return false;
    merge(lines);
    return true;
  }

  void read_whole() {
    std::vector<std::string> lines = read_log(session_);
    merge(lines);
    std::ranges::sort(lines);
    lost_.clear();
    std::ranges::set_difference(known_.lines(), lines, std::back_inserter(lost_));
    needs_trim_ = !lines.empty() && lines.front() < *known_.lines().begin();
  }

  void merge(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      if (known_.add(line)) has_new_lines_ = true;
    }
  }

  void repair() {
    if (!lost_.empty()) {
      add_to_log(session_, lost_);
      ++counters_.log_repairs;
      program::log("Valkey had lost {} of the fleet's purges; put them back", std::exchange(lost_, {}).size());
    }
    if (needs_trim_) trim_log(session_, *known_.lines().begin());
    needs_trim_ = false;
  }

  void submit() {
    // Include all of a cluster's nodes, because the one in the settings may be down when the command line needs it.
    std::vector<net::Endpoint> servers = config_.settings.servers;
    known_nodes_ = session_.cluster().known_nodes();
    for (const program::Address& address : known_nodes_) servers.emplace_back(config_.first()).address = address;
    applier_.submit(known_, std::move(servers));
  }

  const valkey::Config& config_;
  PurgeApplier& applier_;
  SharedPurgeState& purge_state_;
  Counters& counters_;
  valkey::BlockingClient session_;

  PurgeSet known_;                 // This has the purges applied before the start, and every line read since.
  std::vector<std::string> lost_;  // These lines are in known_ but missing from the log.
  std::vector<program::Address> known_nodes_;  // The applier was last given these cluster nodes.
  bool has_new_lines_ = true;                  // known_ has changed since it was last published and submitted.
  bool needs_trim_ = false;
  std::chrono::steady_clock::time_point read_whole_at_;

  RetriedStep reading_{"follow the fleet's purges"};
  RetriedStep repairing_{"repair the fleet's purge log"};
};

}  // namespace

void start_purge_follower(const valkey::Config& config, const arena::CacheDir& directory,
                          const program::Address& listener, SharedPurgeState& purge_state, Counters& counters) {
  std::thread([=, &config, &purge_state, &counters] {
    PurgeApplier applier(directory, listener, purge_state, counters);
    std::thread([&applier] { applier.run(); }).detach();
    Follower(config, applier, purge_state, counters).run();
  }).detach();
}

}  // namespace larder::fleet
