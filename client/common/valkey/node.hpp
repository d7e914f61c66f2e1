#pragma once

#include <deque>
#include <functional>

#include "arena/support/base/random.hpp"
#include "client/common/valkey/config.hpp"
#include "client/common/valkey/resp.hpp"

namespace larder::valkey {

// Returns whether a reply to HELLO comes from a replica that is not part of a cluster. HELLO is used because no ACL can
// forbid it, and because a replica answers it even when it is cut off from its primary.
[[nodiscard]] bool is_lone_replica(const Reply& hello) noexcept;
inline constexpr std::string_view kReplicaError = "it is a replica, which can miss purges; give the primary's address";

// One pipelined connection to one Valkey server, behind a circuit breaker.
//
// The breaker opens when the connection ends, when several replies in a row are late, or when the server is a replica
// outside a cluster. The node is then "down": callers send it nothing, so they do not wait. It reconnects and probes by
// itself, and closes the breaker once a PING is answered in time.
class Node {
 public:
  // This is called exactly once, with the reply or a failure, and never from within send(). It must not destroy the
  // node.
  using Callback = std::function<void(const Reply&)>;

  // `on_change` is called when the breaker opens or closes, and when the reason that it is open changes.
  Node(program::EventLoop& loop, const Config& config, const Address& address, Milliseconds timeout,
       std::function<void(const Node&, bool was_up)> on_change);

  // Sends a command that is already encoded. Requires up().
  void send(std::string_view command, Callback callback);

  [[nodiscard]] bool up() const noexcept { return up_; }
  // Returns why the node is down. The text is empty until the first attempt to connect has failed.
  [[nodiscard]] const std::string& last_error() const noexcept { return last_error_; }
  [[nodiscard]] const Address& address() const noexcept { return address_; }

 private:
  struct Request {
    Callback callback;  // This becomes null when the request times out.
    Clock::time_point sent_at;
  };

  void advance();
  void connect();
  void probe();
  void on_probe(const Reply& reply, Clock::duration round_trip, bool is_first);
  void on_data(Bytes bytes);
  void check_deadlines();
  void open_breaker(const std::string& reason);
  void disconnect(const std::string& reason);
  void back_off();

  program::EventLoop& loop_;
  const Config& config_;
  const Address address_;
  const Milliseconds timeout_;
  std::function<void(const Node&, bool)> on_change_;

  std::optional<net::Stream> stream_;
  ReplyReader reader_;
  std::deque<Request> requests_;   // Replies arrive in this order.
  std::size_t overdue_count_ = 0;  // This many requests at the front have timed out.
  unsigned late_in_a_row_ = 0;
  unsigned failed_attempts_ = 0;
  bool up_ = false;
  bool handshake_done_ = false;  // This connection has answered a PING.
  bool disconnecting_ = false;   // A stream cannot be destroyed in its own callback, so advance() does it later.
  bool is_replica_ = false;      // The last reply to HELLO came from a lone replica.
  // A deadline has passed, and the loop is getting one more turn to read replies that have already arrived.
  bool in_grace_ = false;
  std::string last_error_;
  FastRandom random_;
  program::Timer advance_timer_;
  program::Timer deadline_timer_;
};

}  // namespace larder::valkey
