#pragma once

#include <map>
#include <memory>
#include <vector>

#include "arena/support/daemon/event_loop.hpp"
#include "client/cachedb/listener.hpp"
#include "client/cachedb/store.hpp"

namespace larder::cachedb {

// Accepts clients and moves bytes between their sockets and their sessions, on one thread. No client can block it, or
// make it buffer more than one request and a few replies.
class Server {
 public:
  static constexpr std::size_t kMaxClients = 1024;

  Server(program::EventLoop& loop, const Listener& listener, Store& store);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

 private:
  class Connection;

  void accept();
  void on_timer();

  program::EventLoop& loop_;
  const Listener& listener_;
  Store& store_;
  std::vector<char> receive_buffer_;
  std::map<ClientId, std::unique_ptr<Connection>> connections_;
  ClientId last_id_ = 0;
  std::string logged_error_;
  program::Watch accept_watch_;
  program::Timer timer_;
};

}  // namespace larder::cachedb
