#include "client/common/valkey/blocking_client.hpp"

#include "arena/support/base/error.hpp"

namespace larder::valkey {
namespace {

constexpr Milliseconds kRetryPause{20};

bool is_transient_error(const Reply& reply) {
  return reply.failed_with("MOVED") || reply.failed_with("ASK") || reply.failed_with("TRYAGAIN") ||
         reply.failed_with("CLUSTERDOWN") || reply.failed_with("LOADING");
}

}  // namespace

BlockingClient::BlockingClient(const Config& config, Milliseconds timeout)
    : timeout_(timeout), cluster_(loop_, config, Settings::kMaxTimeout) {
  while (!cluster_.is_ready()) loop_.run_once();
}

Reply BlockingClient::try_call(Slot slot, const Command& command) {
  const Clock::time_point deadline = Clock::now() + timeout_;
  for (;; wait(kRetryPause)) {
    std::optional<Reply> reply;
    if (cluster_.serves(slot)) {
      cluster_.send(slot, command, [&](const Reply& given) { reply = given; });
      while (!reply) loop_.run_once();
    }
    const bool is_unreachable = !reply || (reply->failed() && !cluster_.serves(slot));
    if (!is_unreachable && !is_transient_error(*reply)) return std::move(*reply);
    if (Clock::now() < deadline) continue;
    if (is_unreachable) throw Error("cannot reach " + cluster_.last_error(slot));
    return std::move(*reply);
  }
}

Reply BlockingClient::call(Slot slot, const Command& command) { return checked(try_call(slot, command)); }

void BlockingClient::call_all(const std::vector<Call>& calls) {
  std::vector<const Call*> failed;
  std::size_t waiting = 0;
  for (const Call& each : calls) {
    if (!cluster_.serves(each.slot)) {
      failed.push_back(&each);
      continue;
    }
    ++waiting;
    cluster_.send(each.slot, each.command, [&, sent = &each](const Reply& reply) {
      --waiting;
      if (reply.failed()) failed.push_back(sent);
    });
  }
  while (waiting != 0) loop_.run_once();
  for (const Call* each : failed) call(each->slot, each->command);
}

void BlockingClient::wait(Milliseconds time) {
  wait_timer_.start(time);
  while (wait_timer_.running()) loop_.run_once();
}

Reply checked(Reply reply) {
  if (reply.failed()) throw Error("Valkey failed: " + reply.text);
  return reply;
}

}  // namespace larder::valkey
