#include "client/common/valkey/node.hpp"

#include <fmt/core.h>

#include "arena/support/base/error.hpp"

namespace larder::fleet {
namespace {

constexpr unsigned kLateRepliesToOpen = 3;
constexpr Milliseconds kSilenceToHangUp{3000};
constexpr Milliseconds kKeepAliveInterval{5000};
constexpr Milliseconds kShortestPause{50};
constexpr Milliseconds kLongestPause{500};
constexpr Milliseconds kDeadlineGrace{1};
static_assert(kSilenceToHangUp > Settings::kMaxTimeout);

std::chrono::microseconds time_until(Clock::time_point then) {
  return std::chrono::ceil<std::chrono::microseconds>(then - Clock::now());
}

}  // namespace

bool is_lone_replica(const Reply& hello) noexcept {
  return hello.field("role").text == "replica" && hello.field("mode").text != "cluster";
}

Node::Node(program::EventLoop& loop, const ValkeyConfig& config, const Address& address, Milliseconds timeout,
           std::function<void(const Node&, bool)> on_change)
    : loop_(loop),
      config_(config),
      address_(address),
      timeout_(timeout),
      on_change_(std::move(on_change)),
      attend_timer_(loop, [this] { attend(); }),
      deadline_timer_(loop, [this] { check_deadlines(); }) {
  attend_timer_.start({});
}

// Takes the step that is due: ends a connection, makes one, or probes it.
void Node::attend() {
  if (hanging_up_) {
    stream_.reset();
    deadline_timer_.stop();
    overdue_ = 0;
    for (const Request& request : std::exchange(requests_, {})) {
      if (request.callback) request.callback(Reply::failure(last_error_));
    }
    hanging_up_ = false;
    pause();
  } else if (!stream_) {
    connect();
  } else {
    probe();
  }
}

void Node::connect() {
  reader_ = ReplyReader();
  greeted_ = is_replica_ = false;
  const auto on_data = [this](Bytes bytes) {
    this->on_data(bytes);
    return bytes.size();
  };
  try {
    stream_.emplace(loop_, address_, config_.tls ? &*config_.tls : nullptr, config_.first().tls_name,
                    net::Stream::Callbacks{on_data, [this](const std::string& reason) { hang_up(reason); }});
  } catch (const Error& error) {
    return hang_up(error.what());
  }
  if (!config_.password.empty()) {
    Command command{"AUTH"};
    if (!config_.first().user.empty()) command.add(config_.first().user);
    send(command.add(config_.password).wire(), [this](const Reply& reply) {
      // Not the server's own words: an error may quote the command.
      if (reply.failed_with("WRONGPASS") || (reply.failed_with("ERR") && !reply.failed_with("ERR max"))) {
        hang_up("it does not accept the user and password; check them against its ACL");
      }
    });
  }
  probe();
}

void Node::probe() {
  send(Command{"HELLO"}.wire(), [this](const Reply& reply) {
    if (!reply.failed()) is_replica_ = is_lone_replica(reply);
  });
  send(Command{"PING"}.wire(), [this, sent_at = Clock::now(), is_first = !greeted_](const Reply& reply) {
    on_probe(reply, Clock::now() - sent_at, is_first);
  });
}

void Node::on_probe(const Reply& reply, Clock::duration took, bool is_first) {
  if (hanging_up_) return;
  if (reply.failed_with("NOAUTH")) {
    return hang_up("it wants a password; give --valkey-password-file, or set $LARDER_VALKEY_PASSWORD");
  }
  greeted_ = true;
  if (is_replica_) {
    open_breaker(std::string(kReplicaError));
  } else if (reply.failed()) {
    if (!up_) open_breaker(reply.text);
  } else if (took <= timeout_) {
    failed_attempts_ = late_in_a_row_ = 0;
    last_error_.clear();
    if (!std::exchange(up_, true)) on_change_(*this, false);
  } else if (is_first) {
    return probe();  // That one waited for the handshakes too.
  }
  if (up_) return attend_timer_.start(kKeepAliveInterval);
  pause();
}

void Node::send(std::string_view command, Callback callback) {
  stream_->write(text_bytes(command));
  const bool none_is_due = requests_.size() == overdue_;
  requests_.push_back({std::move(callback), Clock::now()});
  if (!none_is_due) return;
  in_grace_ = false;
  deadline_timer_.start(timeout_);
}

void Node::on_data(Bytes bytes) {
  std::vector<Reply> replies;
  try {
    if (!hanging_up_) replies = reader_.feed(bytes);
  } catch (const Error& error) {
    return hang_up(error.what());
  }
  for (const Reply& reply : replies) {
    if (hanging_up_) return;
    if (reply.failed_with("DENIED")) {
      return hang_up("its protected mode refuses other hosts; give it a user with a password, and `user default off`");
    }
    if (requests_.empty()) return hang_up("it sent a reply that nothing asked for");
    const Callback callback = std::move(requests_.front().callback);
    requests_.pop_front();
    if (!callback) {
      --overdue_;
      continue;
    }
    late_in_a_row_ = 0;
    callback(reply);
  }
}

void Node::check_deadlines() {
  if (hanging_up_ || requests_.empty()) return;
  // If it was this process that stood still, the replies are here, and one more turn of the loop reads them.
  in_grace_ = !in_grace_;
  if (in_grace_) return deadline_timer_.start(kDeadlineGrace);

  const Clock::time_point now = Clock::now();
  if (now - requests_.front().sent_at >= kSilenceToHangUp) return hang_up("it does not answer");
  // The handshakes have no deadline but that one.
  while (greeted_ && overdue_ < requests_.size() && now - requests_[overdue_].sent_at >= timeout_) {
    const std::string reason = fmt::format("it takes over {} ms to answer", timeout_.count());
    const Callback callback = std::exchange(requests_[overdue_++].callback, nullptr);
    if (++late_in_a_row_ >= kLateRepliesToOpen && up_) {
      open_breaker(reason);
      pause();
    }
    callback(Reply::failure(reason));
  }
  const bool any_is_due = greeted_ && overdue_ < requests_.size();
  deadline_timer_.start(
      time_until(any_is_due ? requests_[overdue_].sent_at + timeout_ : requests_.front().sent_at + kSilenceToHangUp));
}

void Node::open_breaker(const std::string& reason) {
  const bool was_up = std::exchange(up_, false);
  if (std::exchange(last_error_, reason) != reason || was_up) on_change_(*this, was_up);
}

void Node::hang_up(const std::string& reason) {
  if (std::exchange(hanging_up_, true)) return;
  attend_timer_.start({});
  open_breaker(reason);
}

// The jitter keeps a fleet from coming back all at once.
void Node::pause() {
  const std::chrono::microseconds most =
      std::min(kShortestPause * (1 << std::min(failed_attempts_++, 8U)), kLongestPause);
  attend_timer_.start(most / 2 + most * scale_to(random_.next(), 100) / 200);
}

}  // namespace larder::fleet
