#pragma once

#include <deque>
#include <functional>

#include "arena/support/base/random.hpp"
#include "client/common/valkey/config.hpp"
#include "client/common/valkey/resp.hpp"

namespace larder::fleet {

// Whether a reply to HELLO comes from a replica that is not part of a cluster. HELLO is used because no ACL can forbid
// it, and because a replica answers it even when it is cut off from its primary.
[[nodiscard]] bool is_lone_replica(const Reply& hello) noexcept;
inline constexpr std::string_view kReplicaError = "it is a replica, which can miss purges; give the primary's address";

// One pipelined connection to one server, behind a breaker.
//
// The breaker opens when the connection ends, when several replies in a row are late, or when the server turns out to
// be a lone replica. While it is open no command is sent, so nobody waits. The node reconnects and probes by itself,
// and closes it once a PING is answered in time.
class Node {
 public:
  // Called exactly once, by the deadline, and never from within send(). It must not destroy the node.
  using Callback = std::function<void(const Reply&)>;

  // `on_change` is called when the breaker opens or closes, and when the reason that it is open changes.
  Node(program::EventLoop& loop, const ValkeyConfig& config, const Address& address, Milliseconds timeout,
       std::function<void(const Node&, bool was_up)> on_change);

  // Only for a node that is up.
  void send(std::string_view command, Callback callback);

  [[nodiscard]] bool up() const noexcept { return up_; }
  // Why it is not up. Empty until the first attempt has failed.
  [[nodiscard]] const std::string& last_error() const noexcept { return last_error_; }
  [[nodiscard]] const Address& address() const noexcept { return address_; }

 private:
  struct Request {
    Callback callback;  // Null once it is overdue.
    Clock::time_point sent_at;
  };

  void attend();
  void connect();
  void probe();
  void on_probe(const Reply& reply, Clock::duration took, bool is_first);
  void on_data(Bytes bytes);
  void check_deadlines();
  void open_breaker(const std::string& reason);
  void hang_up(const std::string& reason);
  void pause();

  program::EventLoop& loop_;
  const ValkeyConfig& config_;
  const Address address_;
  const Milliseconds timeout_;
  std::function<void(const Node&, bool)> on_change_;

  std::optional<net::Stream> stream_;
  ReplyReader reader_;
  std::deque<Request> requests_;  // In the order of their replies.
  std::size_t overdue_ = 0;       // How many of the first are.
  unsigned late_in_a_row_ = 0;
  unsigned failed_attempts_ = 0;
  bool up_ = false;
  bool greeted_ = false;     // This connection has answered a PING.
  bool hanging_up_ = false;  // The stream cannot be destroyed from its own callback, so attend() does it.
  bool is_replica_ = false;  // The last reply to HELLO came from a lone replica.
  bool in_grace_ = false;
  std::string last_error_;
  FastRandom random_;
  program::Timer attend_timer_;
  program::Timer deadline_timer_;
};

}  // namespace larder::fleet
