#include "client/resolver/sources/upstream_connection.hpp"

#include <sys/random.h>

#include <algorithm>

#include "arena/support/base/error.hpp"

namespace larder::resolver {
namespace {

// The IDs are fetched in batches. Only workers call this, so no two processes inherit the same batch through fork().
std::uint16_t unpredictable_id() {
  static std::array<std::uint16_t, 128> ids;
  static std::size_t left = 0;
  if (left == 0) {
    if (::getrandom(ids.data(), sizeof ids, 0) != sizeof ids) throw os_error("cannot get random numbers");
    left = ids.size();
  }
  return ids[--left];
}

}  // namespace

void Exchange::cancel() noexcept {
  if (!connection_) return;
  connection_->waiting_.erase(std::ranges::find(connection_->waiting_, this, &UpstreamConnection::Waiting::exchange));
  connection_.reset();
}

void UpstreamConnection::ask(Exchange& exchange) {
  std::uint16_t id = unpredictable_id();
  while (find(id) != nullptr) id = unpredictable_id();
  waiting_.push_back({id, &exchange});
  exchange.query_.id = id;
  exchange.connection_ = shared_from_this();
  ++query_count_;
  queue(exchange.query_);
}

Exchange* UpstreamConnection::find(std::uint16_t id) const noexcept {
  const auto found = std::ranges::find(waiting_, id, &Waiting::id);
  return found == waiting_.end() ? nullptr : found->exchange;
}

void UpstreamConnection::deliver(Bytes message) const {
  Exchange* const exchange = message.size() < dns::kHeaderBytes ? nullptr : find(dns::read16(message.data()));
  if (exchange == nullptr) return;
  if (dns::responds_to(message, exchange->query_) || dns::is_bare_error(message)) exchange->on_response(message);
}

void UpstreamConnection::fail(const std::string& reason, Exchange::Loss loss) {
  const auto self = shared_from_this();
  usable_ = false;
  while (Exchange* const exchange = oldest()) {
    exchange->cancel();
    exchange->on_lost(reason, loss);
  }
}

}  // namespace larder::resolver
