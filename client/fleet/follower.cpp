#include "client/fleet/follower.hpp"

#include <thread>

#include "arena/error.hpp"
#include "arena/program/log.hpp"
#include "client/fleet/arena_purge.hpp"
#include "client/fleet/host_files.hpp"
#include "client/fleet/purge_log.hpp"

namespace larder::fleet {
namespace {

// A poll compares only the log's length and its last line, so now and then it is read whole.
constexpr std::chrono::minutes kWholeReadInterval{5};

// A step that is tried again each round. Its failure is logged once, and so is its recovery.
class Chore {
 public:
  explicit Chore(std::string_view what) : what_(what) {}

  template <typename Step>
  bool attempt(const Step& step) {
    try {
      step();
    } catch (const Error& error) {
      if (std::exchange(trouble_, error.what()) != error.what()) program::log("cannot {}: {}", what_, trouble_);
      return false;
    }
    if (!std::exchange(trouble_, {}).empty()) program::log("can {} again", what_);
    return true;
  }

 private:
  std::string_view what_;
  std::string trouble_;
};

class Follower {
 public:
  Follower(const Access& access, arena::Directory directory, const Address& listener, Bulletin& bulletin,
           Counters& counters)
      : access_(access),
        directory_(std::move(directory)),
        listener_(listener),
        bulletin_(bulletin),
        counters_(counters),
        session_(access, Milliseconds(0)),
        applied_(noted_purges(directory_, listener)),
        known_(applied_) {}

  // The stamps change before the arena does. So a worker that takes a purged value from Valkey had its miss before
  // larderd's fence, and larderd refuses or erases the insert.
  [[noreturn]] void run() {
    for (;; session_.wait(kPollInterval)) {
      if (!reading_.attempt([&] { read(); })) read_whole_at_ = {};
      if (!lost_.empty() || needs_trim_) repairing_.attempt([&] { repair(); });
      if (!is_applied_) is_applied_ = purging_.attempt([&] { apply(); });
      if (noted_contacts_ != session_.cluster().contacts()) is_noted_ = false;
      if (!is_noted_) is_noted_ = noting_.attempt([&] { note(); });
      bulletin_.has_tried = true;
    }
  }

 private:
  void read() {
    const Clock::time_point asked_at = Clock::now();
    if (asked_at >= read_whole_at_ || !read_news()) {
      read_whole();
      read_whole_at_ = asked_at + kWholeReadInterval;
    }
    if (!std::exchange(is_published_, true)) bulletin_.stamps.publish(known_);
    bulletin_.good_until = asked_at + Bulletin::kLease;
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
      if (known_.add(line)) is_published_ = is_applied_ = false;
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

  void apply() {
    const std::vector<Target> targets = known_.targets_since(applied_);
    bulletin_.pending_purges = targets.size();
    // With none too, so that a resolver that may not purge says so at its start.
    purge_arena(directory_, targets);
    applied_ = known_;
    is_noted_ = false;
    counters_.purges += targets.size();
    bulletin_.pending_purges = 0;
  }

  void note() {
    note_purges(directory_, listener_, applied_);
    // With all of a cluster's nodes, since the one in the settings may be the one that is down.
    std::vector<Server> servers = access_.settings.servers;
    noted_contacts_ = session_.cluster().contacts();
    for (const Address& address : noted_contacts_) servers.emplace_back(access_.first()).address = address;
    note_servers(directory_, servers);
  }

  const Access& access_;
  const arena::Directory directory_;
  const Address listener_;
  Bulletin& bulletin_;
  Counters& counters_;
  Session session_;

  PurgeSet applied_;               // The arena has had these.
  PurgeSet known_;                 // Those, and all that the log has ever shown.
  std::vector<std::string> lost_;  // Known, and not in the log.
  std::vector<Address> noted_contacts_;
  bool needs_trim_ = false;
  bool is_published_ = false;
  bool is_applied_ = false;
  bool is_noted_ = false;
  Clock::time_point read_whole_at_;

  Chore reading_{"follow the fleet's purges"};
  Chore repairing_{"repair the fleet's purge log"};
  Chore purging_{"apply the fleet's purges"};
  Chore noting_{"note the fleet's purges in the cache directory"};
};

}  // namespace

void start_follower(const Access& access, const arena::Directory& directory, const Address& listener,
                    Bulletin& bulletin, Counters& counters) {
  std::thread([=, &access, &bulletin, &counters] {
    Follower(access, directory, listener, bulletin, counters).run();
  }).detach();
}

}  // namespace larder::fleet
