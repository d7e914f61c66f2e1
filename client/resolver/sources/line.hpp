#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/lib/dns/query.hpp"
#include "client/resolver/basics.hpp"

namespace larder::resolver {

class Line;

// One query to one upstream. Destroying it stops the wait.
class Exchange {
 public:
  explicit Exchange(const dns::Query& query) noexcept : query_(query) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  virtual ~Exchange() { hang_up(); }

  // A response has this exchange's source, ID and question. It may still be forged, so the wait goes on.
  virtual void on_response(Bytes response) = 0;
  // The line broke, and the wait is over. `was_working` if it had carried a response before.
  virtual void on_lost(const std::string& reason, bool was_working) = 0;

  void hang_up() noexcept;
  [[nodiscard]] Line* line() const noexcept { return line_.get(); }
  [[nodiscard]] const dns::Query& query() const noexcept { return query_; }

 protected:
  dns::Query query_;

 private:
  friend class Line;
  std::shared_ptr<Line> line_;
};

// A socket to one upstream, and the exchanges that wait on it. It closes when the last of its holders lets go.
class Line : public std::enable_shared_from_this<Line> {
 public:
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  virtual ~Line() = default;

  // Gives the exchange an unpredictable ID, and queues its query. Never calls back before it returns.
  void ask(Exchange& exchange);
  // For an exchange that has waited too long: a connection that has been silent meanwhile takes no more queries.
  void suspect(Clock::time_point since) noexcept { usable_ = usable_ && heard_at_ > since; }

  [[nodiscard]] bool usable() const noexcept { return usable_; }
  [[nodiscard]] std::size_t waiting() const noexcept { return waiting_.size(); }
  [[nodiscard]] std::size_t asked() const noexcept { return asked_; }
  [[nodiscard]] Clock::time_point heard_at() const noexcept { return heard_at_; }

 protected:
  Line() = default;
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
  std::size_t asked_ = 0;
  Clock::time_point heard_at_;
  bool usable_ = true;
};

}  // namespace larder::resolver
