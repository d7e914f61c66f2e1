#pragma once

#include <vector>

#include "client/resolver/listeners/handover.hpp"
#include "client/resolver/setup.hpp"
#include "client/resolver/worker/status.hpp"

namespace larder::resolver {

// What a worker gets from the supervisor.
struct Post {
  const Setup& setup;
  WorkerStatus& status;
  std::vector<int> udp_sockets;  // One for each address in the settings, in their order.
  std::vector<int> tcp_sockets;
  const Handover& handover;
  int query_log;  // -1 for none.
  bool is_first;  // It does what one does for all: logs the troubles that all see, and follows the fleet's purges.
};

// Serves until SIGTERM or kRetireSignal, then finishes the queries that it holds.
void run_worker(const Post& post);

}  // namespace larder::resolver
