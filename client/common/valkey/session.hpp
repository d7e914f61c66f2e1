#pragma once

#include "client/common/valkey/cluster.hpp"

namespace larder::fleet {

// Blocking calls to Valkey, on an event loop of its own, for the command line and the follower's thread.
class Session {
 public:
  struct Call {
    Slot slot;
    Command command;
  };

  // A call waits this long for a node to come up, or for a cluster to get over a change.
  Session(const ValkeyConfig& config, Milliseconds timeout);

  // Returns the reply, which may be the server's error. Throws if there is none. The command may be sent twice.
  Reply try_call(Slot slot, const Command& command);
  // Throws on the server's error too.
  Reply call(Slot slot, const Command& command);
  // The same for many at once, where the replies do not matter.
  void call_all(const std::vector<Call>& calls);
  // Keeps the connections alive meanwhile.
  void wait(Milliseconds time);

  [[nodiscard]] const Cluster& cluster() const noexcept { return cluster_; }

 private:
  Milliseconds timeout_;
  program::EventLoop loop_;
  Cluster cluster_;
  program::Timer alarm_{loop_, [] {}};
};

// Returns `reply`, or throws the error in it.
Reply checked(Reply reply);

}  // namespace larder::fleet
