#pragma once

#include "client/resolver/worker/alias_boundaries.hpp"
#include "client/resolver/worker/local_answers.hpp"
#include "client/resolver/worker/pending_queries.hpp"
#include "client/resolver/worker/reply_recorder.hpp"

namespace larder::resolver {

// Returns the four bits of a reply's rcode that its header holds.
[[nodiscard]] inline dns::Rcode rcode_of(Bytes reply) noexcept {
  return static_cast<dns::Rcode>(reply[3] & dns::flag::kRcode);
}

[[nodiscard]] inline ReplySource source_of(const dns::Lookup& hit, Time now) noexcept {
  return now < hit.expires_at ? ReplySource::cache : ReplySource::stale;
}

// Writes the reply to a query that had to wait, records it, and gives it to the client's listener. A reply
// whose aliases cross a boundary is held back instead, and the query for its next leg is queued.
class MissReplies {
 public:
  MissReplies(const Scheduler& scheduler, const Setup& setup, ReplyRecorder& recorder)
      : scheduler_(scheduler), subnets_(setup.config.cache.subnets), boundaries_(setup), recorder_(recorder) {}

  // Returns false, and sends nothing, if the answer is malformed.
  bool send_answer(const Waiter& waiter, const dns::Answer& answer, std::uint8_t scope, Time now, ReplySource source);
  // The answer is for `name`, which is the waiter's or the target of one of its aliases.
  void send_local(const Waiter& waiter, const LocalAnswer& answer, Bytes name);
  // The reply carries `errors`, which are EDNS options in wire form, and then `error`.
  void send_servfail(const Waiter& waiter, Bytes errors, const std::optional<dns::ExtendedError>& error);
  void send_refused(const Waiter& waiter, const dns::ExtendedError& error);

  // Returns a lookup whose reply send() can send.
  [[nodiscard]] dns::Lookup lookup_for(const Waiter& waiter, const std::optional<dns::Subnet>& subnet) noexcept {
    return {.query = waiter.query, .transport = waiter.client.size_limit, .subnet = subnet, .out = buffer_};
  }
  // Sends the reply that was written last. Returns false if `size` is 0, which means that no reply was written.
  bool send(const Waiter& waiter, std::size_t size, ReplySource source, const ReplyDetails& details = kNoDetails);

  // Keeps the aliases of `reply` up to the crossing, and queues the next leg. A blocked target ends the query.
  void follow(const Waiter& waiter, Bytes reply, const Crossing& crossing, ReplySource source);
  // The legs are queued because a reply is often written while the table of pending queries must not change.
  [[nodiscard]] std::vector<Waiter> take_legs() noexcept { return std::exchange(legs_, {}); }
  [[nodiscard]] bool has_legs() const noexcept { return !legs_.empty(); }
  [[nodiscard]] const AliasBoundaries& boundaries() const noexcept { return boundaries_; }

 private:
  void send_joined(const Waiter& leg, Bytes reply, ReplySource source, const ReplyDetails& details);
  void fail_chain(const Waiter& waiter, std::string_view reason);
  void deliver(const Waiter& waiter, std::size_t size, ReplySource source, ReplyDetails details);

  const Scheduler& scheduler_;
  bool subnets_;
  AliasBoundaries boundaries_;
  ReplyRecorder& recorder_;
  FastRandom random_;
  LegJoiner joiner_;
  std::vector<Waiter> legs_;
  std::array<std::uint8_t, dns::kMaxMessageBytes> buffer_;
};

}  // namespace larder::resolver
