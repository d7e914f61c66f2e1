#pragma once

#include "client/common/valkey/cluster.hpp"

namespace larder::valkey {

// Makes blocking calls to Valkey, on an event loop of its own. The command line and the follower's thread use it.
class BlockingClient {
 public:
  struct Call {
    Slot slot;
    Command command;
  };

  // A call retries for up to `timeout` while a node is down or the cluster is changing.
  BlockingClient(const Config& config, Milliseconds timeout);

  // Returns the reply, which may be the server's error. Throws if there is none. The command may be sent twice.
  Reply try_call(Slot slot, const Command& command);
  // Acts like try_call(), but also throws if the reply is an error.
  Reply call(Slot slot, const Command& command);
  // Acts like call() for many commands, which it pipelines. It discards the replies.
  void call_all(const std::vector<Call>& calls);
  // Sleeps for `time`, and keeps the connections alive meanwhile.
  void wait(Milliseconds time);

  [[nodiscard]] const Cluster& cluster() const noexcept { return cluster_; }

 private:
  Milliseconds timeout_;
  program::EventLoop loop_;
  Cluster cluster_;
  program::Timer wait_timer_{loop_, [] {}};
};

// Returns `reply`, or throws the error in it.
Reply checked(Reply reply);

}  // namespace larder::valkey
