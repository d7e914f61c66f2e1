#include "client/resolver/sources/stream_pool.hpp"

#include <algorithm>
#include <utility>

#include "arena/support/base/error.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kMaxWaitingPerStream = 256;
constexpr Milliseconds kWatchInterval(20);
constexpr Milliseconds kStallTime(50);
constexpr Milliseconds kStallTimeIfReordering(500);
constexpr std::chrono::seconds kStallTimeIfConnecting(1);
constexpr Milliseconds kMaxRoundTripAllowance(300);
constexpr std::chrono::seconds kIdleTime(20);
// An idle connection may hold one of a small server's few places, so all but one are closed after this long.
constexpr std::chrono::seconds kSpareIdleTime(1);
constexpr std::chrono::minutes kOrderMemory(15);
// This is short because a restart, or an idle timeout, looks just like a limit on the queries of a connection.
constexpr std::chrono::seconds kClosingMemory(2);

}  // namespace

// Holds the exchanges that wait for a connection, oldest first.
struct StreamPool::Backlog final : UpstreamConnection {
  using UpstreamConnection::oldest;
  void queue(const dns::Query&) override {}
};

void StreamPool::Connection::queue(const dns::Query& query) {
  last_used_at_ = pool_.scheduler_.now();
  line_.push_back({query.id, false, last_used_at_});
  write(query);
}

void StreamPool::Connection::on_connected() { connected_at_ = pool_.scheduler_.now(); }

void StreamPool::Connection::on_message(Bytes message) {
  if (message.size() < dns::kHeaderBytes) return;
  last_used_at_ = pool_.scheduler_.now();
  if (const auto sent = std::ranges::find(line_, dns::read16(message.data()), &Sent::id); sent != line_.end()) {
    if (sent != line_.begin()) pool_.reorders_until_ = std::max(pool_.reorders_until_, last_used_at_ + kOrderMemory);
    line_.erase(line_.begin(), sent + 1);
  }
  ++responses_;
  deliver(message);
  pool_.send_backlog();
}

void StreamPool::Connection::on_unprocessed(std::uint16_t id) {
  std::erase_if(line_, [&](const Sent& sent) { return sent.id == id; });
  Exchange* const exchange = find(id);
  if (exchange == nullptr) return;
  exchange->cancel();
  exchange->on_lost("the upstream refused the stream", Exchange::Loss::interrupted);
}

void StreamPool::Connection::on_closed(const std::string& reason) {
  // A server that closes with queries unread resets the connection, and that can destroy its one response.
  if (connected_at_ && line_.size() > (responses_ == 0 ? 1U : 0U)) {
    pool_.queries_per_connection_ = std::max<std::size_t>(responses_, 1);
    pool_.closes_until_ = pool_.scheduler_.now() + kClosingMemory;
  }
  line_.clear();
  using enum Exchange::Loss;
  fail(reason, responses_ != 0 ? interrupted : connected_at_ ? unanswered : unreachable);
  pool_.send_backlog();
}

bool StreamPool::Connection::is_stalled(Clock::time_point now) const noexcept {
  if (line_.empty()) return false;
  if (!connected_at_) return now - opened_at_ >= kStallTimeIfConnecting;
  // The handshake shows how much of a wait is the network's and not the server's.
  const auto round_trip = std::min<Clock::duration>(*connected_at_ - opened_at_, kMaxRoundTripAllowance);
  const Clock::duration waited = now - std::max(line_.front().at, *connected_at_);
  return waited >= round_trip + (now < pool_.reorders_until_ ? kStallTimeIfReordering : kStallTime);
}

bool StreamPool::Connection::is_spent(Clock::time_point now) const noexcept {
  return now < pool_.closes_until_ && query_count() >= pool_.queries_per_connection_;
}

void StreamPool::Connection::report_blocked(Clock::time_point now) {
  if (!connected_at_ || !is_stalled(now)) return;
  // A callback may add to the line.
  for (std::size_t i = 1, end = line_.size(); i < end; ++i) {
    if (std::exchange(line_[i].is_blocked, true)) continue;
    pool_.blocks_until_ = now + kOrderMemory;
    if (Exchange* const exchange = find(line_[i].id)) exchange->on_blocked();
  }
}

StreamPool::StreamPool(Scheduler& scheduler, Connect connect)
    : scheduler_(scheduler),
      connect_(std::move(connect)),
      backlog_(std::make_shared<Backlog>()),
      timer_(scheduler.make_timer([this] { on_timer(); })) {}

void StreamPool::ask(Exchange& exchange) {
  if (Connection* const connection = connection_for(exchange, scheduler_.now())) {
    connection->ask(exchange);
  } else {
    backlog_->ask(exchange);
  }
  if (!std::exchange(is_watching_, true)) timer_->start(kWatchInterval);
}

// Returns the connection that should take the query, which may be a new one, or null if the query must wait.
StreamPool::Connection* StreamPool::connection_for(const Exchange& exchange, Clock::time_point now) {
  Connection* best = nullptr;
  bool best_is_stalled = true;
  std::size_t open = 0;
  std::size_t busy = 0;
  for (const auto& each : connections_) {
    open += each->usable() ? 1 : 0;
    if (!each->usable() || each->waiting() >= kMaxWaitingPerStream) continue;
    const bool is_stalled = each->is_stalled(now);
    busy += !is_stalled && !each->line_.empty() ? 1 : 0;
    if (each->is_spent(now)) continue;
    if (each->line_.empty()) return each.get();
    if (best == nullptr || std::pair(is_stalled, each->line_.size()) < std::pair(best_is_stalled, best->line_.size())) {
      best = each.get();
      best_is_stalled = is_stalled;
    }
  }

  const bool reorders = now < reorders_until_;
  const bool may_share = reorders || !exchange.is_retry();
  if (may_share && !best_is_stalled && (reorders || now >= blocks_until_)) return best;
  if (open < kMaxConnections && busy < kMaxBusyConnections) return connections_.emplace_back(connect_(*this)).get();
  return may_share && (!best_is_stalled || open >= kMaxConnections) ? best : nullptr;
}

void StreamPool::send_backlog() {
  while (Exchange* const exchange = backlog_->oldest()) {
    try {
      Connection* const connection = connection_for(*exchange, scheduler_.now());
      if (connection == nullptr) return;
      exchange->cancel();
      connection->ask(*exchange);
    } catch (const Error& error) {
      exchange->cancel();
      exchange->on_lost(error.what(), Exchange::Loss::unreachable);
    }
  }
}

void StreamPool::close_unused(Clock::time_point now) {
  bool has_idle = false;
  std::erase_if(connections_, [&](const std::shared_ptr<Connection>& each) {
    if (each->waiting() != 0) return false;
    if (!each->usable() || (each->line_.empty() && each->is_spent(now))) return true;
    const bool is_spare = !each->line_.empty() || std::exchange(has_idle, true);
    return now - each->last_used_at_ >= (is_spare ? kSpareIdleTime : kIdleTime);
  });
}

void StreamPool::on_timer() {
  const Clock::time_point now = scheduler_.now();
  // The loop runs over a copy, since a blocked query may open a connection.
  for (const auto& each : std::vector(connections_)) each->report_blocked(now);
  close_unused(now);
  send_backlog();
  is_watching_ = backlog_->waiting() != 0 ||
                 std::ranges::any_of(connections_, [](const auto& each) { return !each->line_.empty(); });
  if (is_watching_) return timer_->start(kWatchInterval);
  if (!connections_.empty()) timer_->start(kSpareIdleTime);
}

}  // namespace larder::resolver
