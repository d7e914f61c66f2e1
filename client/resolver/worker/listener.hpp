#pragma once

#include <array>

#include "client/lib/dns/reply.hpp"
#include "client/resolver/worker/cookies.hpp"

namespace larder::resolver {

class Listener;

// Who sent a query, and what is needed to reply. The listener that received the query fills it in.
struct Client {
  Address address;
  Listener* listener = nullptr;
  const char* transport_name = "";  // The query log shows this.
  // With `udp`, a reply is truncated to the size that the query allows. With `tcp`, it may take 64 KiB.
  dns::Transport size_limit = dns::Transport::udp;
  std::optional<Cookie> cookie;  // The Responder sets this, if the reply is to carry one.
  // The listener keeps here whatever finds the client again, such as a connection's ID. No other code reads it.
  alignas(8) std::array<std::uint8_t, 72> return_path{};
};

// Takes queries from one transport, gives them to the Responder, and sends the replies. A worker holds a list of
// listeners and knows them only through this interface. A listener gets its sockets from outside, and reads no clock.
class Listener {
 public:
  virtual ~Listener() = default;
  // Queues the reply to a query that had to wait, until flush(). The client may have gone meanwhile.
  virtual void deliver(const Client& client, Bytes reply) = 0;
  // Sends what is queued, at the end of the event loop's turn. It may give the Responder queries that it held back.
  virtual void flush() = 0;
  // The worker calls this once a second.
  virtual void tick() {}
  // Stops taking queries. Those that it has taken still get their replies.
  virtual void retire() = 0;
  // Returns true while it holds something, such as a connection, that a retiring worker should wait for.
  [[nodiscard]] virtual bool busy() const noexcept { return false; }
};

// Adds the client's cookie, if it has one, to the reply that fills `size` bytes of `buffer`. Returns the new size.
[[nodiscard]] inline std::size_t finish_reply(const Client& client, const dns::Query& query, MutableBytes buffer,
                                              std::size_t size) noexcept {
  if (!client.cookie || size == 0) return size;
  const bool is_udp = client.size_limit == dns::Transport::udp;
  return add_cookie(buffer, size, *client.cookie,
                    is_udp ? std::min(query.udp_bytes, dns::kDefaultUdpBytes) : dns::kMaxMessageBytes);
}

// Returns the options for a reply that is the same for every client subnet.
[[nodiscard]] inline dns::ReplyOptions reply_options(const Client& client, bool subnets,
                                                     std::optional<dns::ExtendedError> error = std::nullopt) noexcept {
  return {
      .transport = client.size_limit, .scope = subnets ? std::optional<std::uint8_t>(0) : std::nullopt, .error = error};
}

}  // namespace larder::resolver
