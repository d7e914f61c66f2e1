#pragma once

#include "client/resolver/worker/pending_queries.hpp"
#include "client/resolver/worker/query_log.hpp"

namespace larder::resolver {

// Returns the four bits of a reply's rcode that its header holds.
[[nodiscard]] inline dns::Rcode rcode_of(Bytes reply) noexcept {
  return static_cast<dns::Rcode>(reply[3] & dns::flag::kRcode);
}

// Writes the reply to a client whose query missed, counts and logs it, and gives it to the client's listener.
class MissReplies {
 public:
  // `subnets` says whether client subnets are on.
  MissReplies(bool subnets, ReplyCounters& counters, QueryLog& log)
      : subnets_(subnets), counters_(counters), log_(log) {}

  // Returns false, and sends nothing, if the answer is malformed.
  bool send_answer(const Waiter& waiter, const dns::Answer& answer, std::uint8_t scope, Time now, ReplySource source) {
    dns::ReplyOptions options = reply_options(waiter.client, subnets_);
    options.rotation = random_.next();
    if (options.scope) options.scope = dns::reply_scope(waiter.query, scope);
    return send(waiter, dns::write_reply(waiter.query, answer, now, options, buffer_), source);
  }
  // The reply carries `errors`, which are EDNS options in wire form, and then `error`.
  void send_servfail(const Waiter& waiter, Bytes errors, const std::optional<dns::ExtendedError>& error) {
    const dns::Answer answer{.rcode = dns::Rcode::servfail, .errors = errors};
    const dns::ReplyOptions options = reply_options(waiter.client, subnets_, error);
    send(waiter, dns::write_reply(waiter.query, answer, 0, options, buffer_), ReplySource::failure);
  }
  void send_refused(const Waiter& waiter, const dns::ExtendedError& error) {
    const dns::ReplyOptions options = reply_options(waiter.client, subnets_, error);
    send(waiter, dns::write_error(waiter.query, dns::Rcode::refused, options, buffer_), ReplySource::rejected);
  }

  // Returns a lookup whose reply send() can send.
  [[nodiscard]] dns::Lookup lookup_for(const Waiter& waiter, const std::optional<dns::Subnet>& subnet) noexcept {
    return {.query = waiter.query, .transport = waiter.client.size_limit, .subnet = subnet, .out = buffer_};
  }
  // Sends the reply that was written last. Returns false if `size` is 0, which means that no reply was written.
  bool send(const Waiter& waiter, std::size_t size, ReplySource source) {
    if (size == 0) return false;
    counters_.add(waiter.query.type, rcode_of(buffer_), source);
    log_.add(waiter.client, waiter.query, rcode_of(buffer_), source);
    waiter.client.listener->deliver(waiter.client, Bytes(buffer_).first(size));
    return true;
  }

 private:
  bool subnets_;
  ReplyCounters& counters_;
  QueryLog& log_;
  FastRandom random_;
  std::array<std::uint8_t, dns::kMaxMessageBytes> buffer_;
};

}  // namespace larder::resolver
