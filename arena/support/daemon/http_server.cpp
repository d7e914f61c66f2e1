#include "arena/support/daemon/http_server.hpp"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>

#include "arena/support/base/error.hpp"

namespace larder::program {

struct HttpServer::State {
  State(EventLoop& event_loop, Pages served)
      : loop(event_loop),
        pages(std::move(served)),
        http(evhttp_new(loop.base()), evhttp_free),
        gate(loop, [this] { evconnlistener_enable(listener); }) {}

  void reply(evhttp_request* request) {
    const char* path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const auto found = pages.find(path != nullptr ? path : "");
    Page page{HTTP_NOTFOUND, "Not found. Try:"};
    if (found != pages.end()) {
      page = found->second();
    } else {
      for (const auto& [known, unused] : pages) page.text += ' ' + known;
      page.text += '\n';
    }
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
      evbuffer_add(evhttp_request_get_output_buffer(request), page.text.data(), page.text.size());
    }
    evhttp_send_reply(request, page.status, nullptr, nullptr);
  }

  EventLoop& loop;
  Pages pages;
  std::unique_ptr<evhttp, void (*)(evhttp*)> http;
  evconnlistener* listener = nullptr;  // `http` owns the listener.
  Timer gate;
  unsigned admitted = 0;
  std::chrono::steady_clock::time_point next_burst;
};

HttpServer::HttpServer(EventLoop& loop, Fd listener, Pages pages)
    : state_(std::make_unique<State>(loop, std::move(pages))) {
  constexpr int kTimeoutSeconds = 5;
  constexpr int kMaxRequestBytes = 8192;
  evhttp* http = state_->http.get();
  evhttp_bound_socket* bound = http != nullptr ? evhttp_accept_socket_with_handle(http, listener.get()) : nullptr;
  if (bound == nullptr) throw os_error("cannot serve HTTP");
  listener.release();
  state_->listener = evhttp_bound_socket_get_listener(bound);
  evhttp_set_timeout(http, kTimeoutSeconds);
  evhttp_set_max_headers_size(http, kMaxRequestBytes);
  evhttp_set_max_body_size(http, 0);
  evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);

  const auto on_request = [](evhttp_request* request, void* argument) {
    auto* state = static_cast<State*>(argument);
    state->loop.guard([&] { state->reply(request); });
  };
  evhttp_set_gencb(http, on_request, state_.get());

  // libevent cannot limit the number of connections, so this limits how fast they are accepted. Together with the
  // timeout, that keeps the idle ones under a thousand.
  const auto on_connection = [](event_base*, void* argument) -> bufferevent* {
    constexpr unsigned kBurst = 16;
    constexpr std::chrono::milliseconds kBurstInterval(100);
    auto* state = static_cast<State*>(argument);
    const auto now = std::chrono::steady_clock::now();
    if (state->admitted++ % kBurst == 0) state->next_burst = now + kBurstInterval;
    if (state->admitted % kBurst == 0 && now < state->next_burst) {
      evconnlistener_disable(state->listener);
      state->gate.start(std::chrono::ceil<std::chrono::microseconds>(state->next_burst - now));
    }
    return nullptr;  // libevent then creates its default bufferevent.
  };
  evhttp_set_bevcb(http, on_connection, state_.get());
}

HttpServer::~HttpServer() = default;

}  // namespace larder::program
