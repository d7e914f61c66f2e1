#include "client/common/fleet/follower.hpp"

#include <thread>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/common/fleet/purge_applier.hpp"
#include "client/common/fleet/purge_log.hpp"
#include "client/common/fleet/retried_step.hpp"

namespace larder::fleet {
namespace {

// A poll compares only the log's length and its last line, so now and then it is read whole.
constexpr std::chrono::minutes kWholeReadInterval{5};

// Renews the host's lease on Valkey, so it must wait for nothing but Valkey.
class Follower {
 public:
  Follower(const ValkeyConfig& config, PurgeApplier& applier, SharedPurgeState& purge_state, Counters& counters)
      : config_(config),
        applier_(applier),
        purge_state_(purge_state),
        counters_(counters),
        session_(config, Milliseconds(0)),
        known_(applier.applied_at_start()) {}

  // The stamps change before the arena does. So a worker that takes a purged value from Valkey had its miss before
  // larderd's fence, and larderd refuses or erases the insert.
  [[noreturn]] void run() {
    for (;; session_.wait(kPollInterval)) {
      const Clock::time_point asked_at = Clock::now();
      const bool is_read = reading_.attempt([&] { read(asked_at); });
      if (has_news_) purge_state_.purge_versions.publish(known_);
      if (is_read) {
        purge_state_.good_until = asked_at + SharedPurgeState::kLease;
      } else {
        read_whole_at_ = {};
      }
      if (std::exchange(has_news_, false) || contacts_ != session_.cluster().contacts()) submit();
      if (!lost_.empty() || needs_trim_) repairing_.attempt([&] { repair(); });
    }
  }

 private:
  void read(Clock::time_point now) {
    if (now >= read_whole_at_ || !read_news()) {
      read_whole();
      read_whole_at_ = now + kWholeReadInterval;
    }
    // A lone server that has become a replica still shows a log, which may lack the latest purges. A cluster's replica
    // redirects the read instead.
    if (session_.cluster().contacts().empty() && is_lone_replica(session_.try_call(0, {"HELLO"}))) {
      throw Error(fmt::format("Valkey at {}: {}", config_.first().address.text(), kReplicaError));
    }
  }

  // False unless the log has our last line in our last place.
  bool read_news() {
    const std::set<std::string>& ours = known_.lines();
    const std::vector<std::string> lines = read_log(session_, ours.empty() ? 0 : ours.size() - 1);
    if (!ours.empty() && (lines.empty() || lines.front() != *ours.rbegin())) return false;
    learn(lines);
    return true;
  }

  void read_whole() {
    std::vector<std::string> lines = read_log(session_);
    learn(lines);
    std::ranges::sort(lines);
    lost_.clear();
    std::ranges::set_difference(known_.lines(), lines, std::back_inserter(lost_));
    needs_trim_ = !lines.empty() && lines.front() < *known_.lines().begin();
  }

  void learn(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      if (known_.add(line)) has_news_ = true;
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
    // With all of a cluster's nodes, since the one in the settings may be the one that is down.
    std::vector<Server> servers = config_.settings.servers;
    contacts_ = session_.cluster().contacts();
    for (const Address& address : contacts_) servers.emplace_back(config_.first()).address = address;
    applier_.submit(known_, std::move(servers));
  }

  const ValkeyConfig& config_;
  PurgeApplier& applier_;
  SharedPurgeState& purge_state_;
  Counters& counters_;
  Session session_;

  PurgeSet known_;                 // What the arena had had at the start, and all that the log has shown since.
  std::vector<std::string> lost_;  // Known, and not in the log.
  std::vector<Address> contacts_;  // As last given to the applier.
  bool has_news_ = true;           // known_ has changed since the stamps and the applier got it.
  bool needs_trim_ = false;
  Clock::time_point read_whole_at_;

  RetriedStep reading_{"follow the fleet's purges"};
  RetriedStep repairing_{"repair the fleet's purge log"};
};

}  // namespace

void start_follower(const ValkeyConfig& config, const arena::CacheDir& directory, const Address& listener,
                    SharedPurgeState& purge_state, Counters& counters) {
  std::thread([=, &config, &purge_state, &counters] {
    PurgeApplier applier(directory, listener, purge_state, counters);
    std::thread([&applier] { applier.run(); }).detach();
    Follower(config, applier, purge_state, counters).run();
  }).detach();
}

}  // namespace larder::fleet
