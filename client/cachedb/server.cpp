#include "client/cachedb/server.hpp"

#include <sys/socket.h>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/cachedb/resp.hpp"
#include "client/cachedb/session.hpp"

namespace larder::cachedb {

using program::Watch;

// One client's socket and buffers. It stops reading while the client is slow to take its replies.
class Server::Connection {
 public:
  Connection(Server& server, ClientId id, Fd socket)
      : server_(server),
        id_(id),
        socket_(std::move(socket)),
        session_(server.store_, id),
        readable_(server.loop_, socket_.get(), Watch::For::reading, [this] { close_unless(receive()); }),
        writable_(server.loop_, socket_.get(), Watch::For::writing, [this] { close_unless(respond()); }) {
    writable_.stop();
  }

 private:
  static bool would_block() noexcept { return errno == EAGAIN || errno == EINTR; }

  void close_unless(bool alive) {
    if (!alive) server_.connections_.erase(ClientId{id_});
  }

  bool receive() {
    std::vector<char>& buffer = server_.receive_buffer_;
    const ssize_t size = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (size <= 0) return size < 0 && would_block();
    if (session_.ended()) return true;
    input_.append(buffer.data(), size);
    return respond();
  }

  bool respond() {
    for (;;) {
      input_.erase(0, session_.run(input_, output_));
      if (output_.empty()) break;
      const ssize_t sent = ::send(socket_.get(), output_.data(), output_.size(), MSG_NOSIGNAL);
      if (sent < 0 && !would_block()) return false;
      if (sent > 0) output_.erase(0, sent);
      if (!output_.empty()) break;
    }
    wait_to_write(!output_.empty());
    // Closing with input unread would reset the connection, and the client might never see its error.
    if (session_.ended() && output_.empty()) ::shutdown(socket_.get(), SHUT_WR);
    return true;
  }

  void wait_to_write(bool writing) noexcept {
    if (std::exchange(writing_, writing) == writing) return;
    (writing ? readable_ : writable_).stop();
    (writing ? writable_ : readable_).start();
  }

  Server& server_;
  ClientId id_;
  Fd socket_;
  Session session_;
  std::string input_;
  std::string output_;
  bool writing_ = false;
  Watch readable_;
  Watch writable_;
};

Server::Server(program::EventLoop& loop, const Listener& listener, Store& store)
    : loop_(loop),
      listener_(listener),
      store_(store),
      receive_buffer_(16 * kKiB),
      accept_watch_(loop, listener.fd(), Watch::For::reading, [this] { accept(); }),
      timer_(loop, [this] { on_timer(); }) {
  on_timer();
}

Server::~Server() = default;

void Server::accept() {
  Fd socket = listener_.accept();
  if (!socket) {
    if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return;
    program::log("cannot accept a client: {}; trying again in a second", errno_text());
    accept_watch_.stop();
  } else if (connections_.size() >= kMaxClients) {
    std::string refusal;
    reply_error(refusal, "max number of clients reached");
    ::send(socket.get(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
  } else {
    ++last_id_;
    connections_.emplace(last_id_, std::make_unique<Connection>(*this, last_id_, std::move(socket)));
  }
}

void Server::on_timer() {
  store_.handle().maintain();
  if (const std::string& last_error = store_.handle().last_error(); last_error != logged_error_) {
    program::log_line(last_error.empty() ? "the cache is back" : last_error);
    logged_error_ = last_error;
  }
  accept_watch_.start();
  timer_.start(std::chrono::seconds(1));
}

}  // namespace larder::cachedb
