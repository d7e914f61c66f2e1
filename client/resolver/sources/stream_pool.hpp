#pragma once

#include <deque>

#include "client/resolver/sources/upstream_connection.hpp"

namespace larder::resolver {

// One worker's TCP, TLS or HTTPS connections to one upstream. It decides which connection takes each query.
//
// Queries are pipelined on one connection, as RFC 7766 asks. But many servers answer in order, so that one slow name
// holds up every query behind it. A connection is therefore watched through its "line": the queries that have been sent
// on it since the newest one that was answered. If the first in line has waited too long, the connection is "stalled".
// It takes no more queries, and the rest of its line are told that they are blocked, so that they are asked again.
class StreamPool {
 public:
  // The pool opens no connection while this many have a line and are not stalled. Small servers accept only 10 or 20.
  static constexpr std::size_t kMaxBusyConnections = 8;
  static constexpr std::size_t kMaxConnections = 128;

  // A derived class supplies the transport. The pool never destroys a connection from within one of its calls.
  class Connection : public UpstreamConnection {
   protected:
    explicit Connection(StreamPool& pool) : pool_(pool), opened_at_(pool.scheduler_.now()) {}
    virtual void write(const dns::Query& query) = 0;
    void on_connected();
    void on_message(Bytes message);
    // The upstream has said that it will not look at this query.
    void on_unprocessed(std::uint16_t id);
    void on_closed(const std::string& reason);

   private:
    friend class StreamPool;
    struct Sent {
      std::uint16_t id;
      bool is_blocked;
      Clock::time_point at;
    };

    void queue(const dns::Query& query) final;
    [[nodiscard]] bool is_stalled(Clock::time_point now) const noexcept;
    [[nodiscard]] bool is_spent(Clock::time_point now) const noexcept;
    void report_blocked(Clock::time_point now);

    StreamPool& pool_;
    std::deque<Sent> line_;  // A query stays here when its exchange is cancelled, since the upstream still works on it.
    std::size_t responses_ = 0;
    Clock::time_point opened_at_;
    std::optional<Clock::time_point> connected_at_;
    Clock::time_point last_used_at_;
  };

  // Starts a new connection, or throws an Error.
  using Connect = std::function<std::shared_ptr<Connection>(StreamPool&)>;

  StreamPool(Scheduler& scheduler, Connect connect);

  // Sends the query, or holds it until a connection is free. Never calls back before it returns, and throws if it
  // cannot connect.
  void ask(Exchange& exchange);
  // Says that the protocol itself lets responses come in any order.
  void expect_any_order() noexcept { reorders_until_ = Clock::time_point::max(); }

 private:
  struct Backlog;

  [[nodiscard]] Connection* connection_for(const Exchange& exchange, Clock::time_point now);
  void send_backlog();
  void close_unused(Clock::time_point now);
  void on_timer();

  Scheduler& scheduler_;
  Connect connect_;
  std::vector<std::shared_ptr<Connection>> connections_;
  std::shared_ptr<Backlog> backlog_;
  std::unique_ptr<Timer> timer_;
  bool is_watching_ = false;  // The timer runs at the short interval that finds stalls.

  // What the pool learns about the upstream holds only for a while, since servers are replaced.
  Clock::time_point reorders_until_;  // It has answered out of order.
  Clock::time_point blocks_until_;    // It has held queries up behind a slow one.
  Clock::time_point closes_until_;    // It has closed a connection after `queries_per_connection_` responses.
  std::size_t queries_per_connection_ = 0;
};

}  // namespace larder::resolver
