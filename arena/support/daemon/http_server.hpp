#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "arena/support/daemon/address.hpp"
#include "arena/support/daemon/event_loop.hpp"

namespace larder::program {

struct Page {
  int status = 200;
  std::string text;
};

// Serves a few plain-text pages, for metrics and health checks. Requests are small and time out.
class HttpServer {
 public:
  using Pages = std::map<std::string, std::function<Page()>, std::less<>>;  // The key is the page's path.

  HttpServer(EventLoop& loop, Fd listener, Pages pages);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace larder::program
