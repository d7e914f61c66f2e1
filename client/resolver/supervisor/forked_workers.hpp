#pragma once

#include "client/resolver/listeners/listening_sockets.hpp"
#include "client/resolver/supervisor/worker_pool.hpp"

namespace larder::resolver {

// Runs each worker in a child process, which inherits the sockets and the setup through fork().
class ForkedWorkers final : public WorkerProcesses {
 public:
  explicit ForkedWorkers(const ListeningSockets& sockets) noexcept : sockets_(sockets) {}

  // Sets what later workers inherit. Requires that both arguments stay valid until the next call.
  void configure(const Setup& setup, int query_log) noexcept {
    setup_ = &setup;
    query_log_ = query_log;
  }

  pid_t start(std::size_t slot, WorkerStatus& status) override;
  void signal(pid_t pid, int number) noexcept override;
  pid_t reap(int& wait_status) noexcept override;

 private:
  const ListeningSockets& sockets_;
  const Setup* setup_ = nullptr;
  int query_log_ = -1;
};

}  // namespace larder::resolver
