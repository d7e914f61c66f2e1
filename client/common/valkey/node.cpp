#include "client/common/valkey/node.hpp"

#include <fmt/core.h>

#include <cassert>

#include "arena/support/base/error.hpp"

namespace larder::valkey {
namespace {

constexpr unsigned kLateRepliesToOpen = 3;
constexpr Milliseconds kSilenceTimeout{3000};
constexpr Milliseconds kKeepAliveInterval{5000};
constexpr Milliseconds kMinBackoff{50};
constexpr Milliseconds kMaxBackoff{500};
constexpr Milliseconds kDeadlineGrace{1};
static_assert(kSilenceTimeout > Settings::kMaxTimeout);

std::chrono::microseconds time_until(Clock::time_point then) {
  return std::chrono::ceil<std::chrono::microseconds>(then - Clock::now());
}

}  // namespace

bool is_lone_replica(const Reply& hello) noexcept {
  return hello.field("role").text == "replica" && hello.field("mode").text != "cluster";
}

Node::Node(program::EventLoop& loop, const Config& config, const Address& address, Milliseconds timeout,
           std::function<void(const Node&, bool)> on_change)
    : loop_(loop),
      config_(config),
      address_(address),
      timeout_(timeout),
      on_change_(std::move(on_change)),
      advance_timer_(loop, [this] { advance(); }),
      deadline_timer_(loop, [this] { check_deadlines(); }) {
  advance_timer_.start({});
}

// Takes the step that is due: ends a connection, makes one, or probes it.
void Node::advance() {
  if (disconnecting_) {
    stream_.reset();
    deadline_timer_.stop();
    overdue_count_ = 0;
    for (const Request& request : std::exchange(requests_, {})) {
      if (request.callback) request.callback(Reply::failure(last_error_));
    }
    disconnecting_ = false;
    back_off();
  } else if (!stream_) {
    connect();
  } else {
    probe();
  }
}

void Node::connect() {
  reader_ = ReplyReader();
  handshake_done_ = is_replica_ = false;
  const auto on_data = [this](Bytes bytes) {
    this->on_data(bytes);
    return bytes.size();
  };
  try {
    net::Endpoint endpoint = config_.first();
    endpoint.address = address_;
    stream_.emplace(loop_, endpoint, config_.tls ? &*config_.tls : nullptr,
                    net::Stream::Callbacks{on_data, [this](const std::string& reason) { disconnect(reason); }});
  } catch (const Error& error) {
    return disconnect(error.what());
  }
  if (!config_.password.empty()) {
    Command command{"AUTH"};
    if (!config_.first().user.empty()) command.add(config_.first().user);
    send(command.add(config_.password).wire(), [this](const Reply& reply) {
      // The server's error is not repeated, because it may quote the password.
      if (reply.failed_with("WRONGPASS") || (reply.failed_with("ERR") && !reply.failed_with("ERR max"))) {
        disconnect("it does not accept the user and password; check them against its ACL");
      }
    });
  }
  probe();
}

void Node::probe() {
  send(Command{"HELLO"}.wire(), [this](const Reply& reply) {
    if (!reply.failed()) is_replica_ = is_lone_replica(reply);
  });
  send(Command{"PING"}.wire(), [this, sent_at = Clock::now(), is_first = !handshake_done_](const Reply& reply) {
    on_probe(reply, Clock::now() - sent_at, is_first);
  });
}

void Node::on_probe(const Reply& reply, Clock::duration round_trip, bool is_first) {
  if (disconnecting_) return;
  if (reply.failed_with("NOAUTH")) {
    return disconnect("it wants a password; give --valkey-password-file, or set $LARDER_VALKEY_PASSWORD");
  }
  handshake_done_ = true;
  if (is_replica_) {
    open_breaker(std::string(kReplicaError));
  } else if (reply.failed()) {
    if (!up_) open_breaker(reply.text);
  } else if (round_trip <= timeout_) {
    failed_attempts_ = late_in_a_row_ = 0;
    last_error_.clear();
    if (!std::exchange(up_, true)) on_change_(*this, false);
  } else if (is_first) {
    return probe();  // The first PING also waited for the handshakes, so time another.
  }
  if (up_) return advance_timer_.start(kKeepAliveInterval);
  back_off();
}

void Node::send(std::string_view command, Callback callback) {
  assert(stream_);
  stream_->write(text_bytes(command));
  const bool none_is_due = requests_.size() == overdue_count_;
  requests_.push_back({std::move(callback), Clock::now()});
  if (!none_is_due) return;
  in_grace_ = false;
  deadline_timer_.start(timeout_);
}

void Node::on_data(Bytes bytes) {
  std::vector<Reply> replies;
  try {
    if (!disconnecting_) replies = reader_.feed(bytes);
  } catch (const Error& error) {
    return disconnect(error.what());
  }
  for (const Reply& reply : replies) {
    if (disconnecting_) return;
    if (reply.failed_with("DENIED")) {
      return disconnect(
          "its protected mode refuses other hosts; give it a user with a password, and `user default off`");
    }
    if (requests_.empty()) return disconnect("it sent a reply that nothing asked for");
    const Callback callback = std::move(requests_.front().callback);
    requests_.pop_front();
    if (!callback) {
      --overdue_count_;
      continue;
    }
    late_in_a_row_ = 0;
    callback(reply);
  }
}

void Node::check_deadlines() {
  if (disconnecting_ || requests_.empty()) return;
  // If this process was the one that stalled, the replies have arrived, and one more turn of the loop reads them.
  in_grace_ = !in_grace_;
  if (in_grace_) return deadline_timer_.start(kDeadlineGrace);

  const Clock::time_point now = Clock::now();
  if (now - requests_.front().sent_at >= kSilenceTimeout) return disconnect("it does not answer");
  // Until the handshakes are done, only kSilenceTimeout applies.
  while (handshake_done_ && overdue_count_ < requests_.size() && now - requests_[overdue_count_].sent_at >= timeout_) {
    const std::string reason = fmt::format("it takes over {} ms to answer", timeout_.count());
    const Callback callback = std::exchange(requests_[overdue_count_++].callback, nullptr);
    if (++late_in_a_row_ >= kLateRepliesToOpen && up_) {
      open_breaker(reason);
      back_off();
    }
    callback(Reply::failure(reason));
  }
  const bool any_is_due = handshake_done_ && overdue_count_ < requests_.size();
  deadline_timer_.start(time_until(any_is_due ? requests_[overdue_count_].sent_at + timeout_
                                              : requests_.front().sent_at + kSilenceTimeout));
}

void Node::open_breaker(const std::string& reason) {
  const bool was_up = std::exchange(up_, false);
  if (std::exchange(last_error_, reason) != reason || was_up) on_change_(*this, was_up);
}

void Node::disconnect(const std::string& reason) {
  if (std::exchange(disconnecting_, true)) return;
  advance_timer_.start({});
  open_breaker(reason);
}

// Schedules the next attempt with exponential backoff. The jitter keeps a fleet's hosts from all reconnecting at once.
void Node::back_off() {
  const std::chrono::microseconds most = std::min(kMinBackoff * (1 << std::min(failed_attempts_++, 8U)), kMaxBackoff);
  advance_timer_.start(most / 2 + most * scale_to(random_.next(), 100) / 200);
}

}  // namespace larder::valkey
