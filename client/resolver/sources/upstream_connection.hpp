#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/lib/dns/query.hpp"
#include "client/resolver/sources/routes.hpp"

namespace larder::resolver {

class UpstreamConnection;

// One query to one upstream, and the wait for its response. Destroying it cancels the wait.
class Exchange {
 public:
  explicit Exchange(const dns::Query& query) noexcept : query_(query) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  virtual ~Exchange() { cancel(); }

  // Receives a response that has this exchange's address, ID and question. It may still be forged, so the wait goes on.
  virtual void on_response(Bytes response) = 0;
  // Reports that the connection broke, which ends the wait. `was_working` is true if it had carried a response.
  virtual void on_lost(const std::string& reason, bool was_working) = 0;

  void cancel() noexcept;
  [[nodiscard]] UpstreamConnection* connection() const noexcept { return connection_.get(); }

 protected:
  dns::Query query_;

 private:
  friend class UpstreamConnection;
  std::shared_ptr<UpstreamConnection> connection_;
};

// A UDP socket or a TCP connection to one upstream. It matches responses to the exchanges that wait on it, and closes
// when neither an exchange nor the pool refers to it.
class UpstreamConnection : public std::enable_shared_from_this<UpstreamConnection> {
 public:
  UpstreamConnection(const UpstreamConnection&) = delete;
  UpstreamConnection& operator=(const UpstreamConnection&) = delete;
  virtual ~UpstreamConnection() = default;

  // Gives the exchange an unpredictable ID, and queues its query. Never calls back before it returns.
  void ask(Exchange& exchange);
  // Marks the connection as unusable for new queries if nothing has arrived on it since `since`.
  void retire_if_silent_since(Clock::time_point since) noexcept { usable_ = usable_ && last_received_at_ > since; }

  [[nodiscard]] bool usable() const noexcept { return usable_; }
  [[nodiscard]] std::size_t waiting() const noexcept { return waiting_.size(); }
  [[nodiscard]] std::size_t query_count() const noexcept { return query_count_; }
  [[nodiscard]] Clock::time_point last_received_at() const noexcept { return last_received_at_; }

 protected:
  UpstreamConnection() = default;
  virtual void queue(const dns::Query& query) = 0;
  void deliver(Bytes message, Clock::time_point now);
  void fail(const std::string& reason);

 private:
  friend class Exchange;
  struct Waiting {
    std::uint16_t id;
    Exchange* exchange;
  };

  std::vector<Waiting> waiting_;
  std::size_t query_count_ = 0;
  Clock::time_point last_received_at_;
  bool usable_ = true;
};

// Puts queries on connections. ConnectionPool does so with real sockets, and unit tests substitute their own.
class QuerySender {
 public:
  virtual ~QuerySender() = default;
  // Queues the exchange's query. With `needs_stream`, a UDP upstream is asked over TCP. Throws if it cannot connect.
  virtual void ask(const Upstream& upstream, bool needs_stream, Exchange& exchange, Clock::time_point now) = 0;
};

}  // namespace larder::resolver
