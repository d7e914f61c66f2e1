#pragma once

#include "client/resolver/worker/responder.hpp"

namespace larder::resolver {

using Listeners = std::vector<std::unique_ptr<Listener>>;

// What the supervisor gives to a new worker.
struct WorkerContext {
  const Setup& setup;
  WorkerStatus& status;
  std::function<Listeners(program::EventLoop&, Responder&)> make_listeners;
  int query_log;  // This is the pipe to the QueryLogWriter, or -1 for no query log.
  // The first worker does the jobs that need only one: it logs trouble with the cache and Valkey, and follows the
  // fleet's purges.
  bool is_first;
};

// Runs a worker process's event loop. It serves until SIGTERM or kRetireSignal, then finishes the queries that it
// holds.
void run_worker(const WorkerContext& context);

}  // namespace larder::resolver
