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
  // Says how far a connection had come when it broke.
  enum class Loss : std::uint8_t {
    unreachable,  // It was refused, there was no route, or the TLS handshake failed.
    unanswered,   // The upstream accepted it, and closed it without any response.
    interrupted,  // It had carried a response.
  };

  explicit Exchange(const dns::Query& query, bool is_retry = false) noexcept : query_(query), is_retry_(is_retry) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  virtual ~Exchange() { cancel(); }

  // Receives a response that has this exchange's address, ID and question. It may still be forged, so the wait goes on.
  virtual void on_response(Bytes response) = 0;
  // Reports that the connection broke, which ends the wait.
  virtual void on_lost(const std::string& reason, Loss loss) = 0;
  // Reports that the query waits behind an older one on a stream, which the upstream is slow to answer. The wait goes
  // on.
  virtual void on_blocked() {}

  void cancel() noexcept;
  // A retry is never sent behind another query to an upstream that may answer in order.
  [[nodiscard]] bool is_retry() const noexcept { return is_retry_; }

 protected:
  dns::Query query_;

 private:
  friend class UpstreamConnection;
  bool is_retry_;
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

  [[nodiscard]] bool usable() const noexcept { return usable_; }
  [[nodiscard]] std::size_t waiting() const noexcept { return waiting_.size(); }
  [[nodiscard]] std::size_t query_count() const noexcept { return query_count_; }

 protected:
  UpstreamConnection() = default;
  virtual void queue(const dns::Query& query) = 0;
  // These two return null if no such exchange waits.
  [[nodiscard]] Exchange* find(std::uint16_t id) const noexcept;
  [[nodiscard]] Exchange* oldest() const noexcept { return waiting_.empty() ? nullptr : waiting_.front().exchange; }
  void deliver(Bytes message) const;
  // The exchanges that wait still get their responses.
  void stop_taking_queries() noexcept { usable_ = false; }
  void fail(const std::string& reason, Exchange::Loss loss);

 private:
  friend class Exchange;
  struct Waiting {
    std::uint16_t id;
    Exchange* exchange;
  };

  std::vector<Waiting> waiting_;
  std::size_t query_count_ = 0;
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
