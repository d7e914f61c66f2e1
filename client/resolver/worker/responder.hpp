#pragma once

#include "client/resolver/worker/misses.hpp"

namespace larder::resolver {

// One message from a client, and what became of it.
struct Request {
  Client client;
  Bytes message;
  MutableBytes out;

  std::size_t reply_bytes = 0;  // Written to `out`. 0 if the message deserves no reply, or is deferred.
  bool deferred = false;        // The reply goes through the client's listener.
};

// The hit path: decides what each message gets. A hit makes no system call and allocates nothing.
class Responder {
 public:
  static constexpr std::size_t kMaxBatch = 32;

  Responder(const Setup& setup, dns::AnswerCache& cache, Misses& misses, Journal& journal);

  // At most kMaxBatch.
  void respond(std::span<Request> requests);

  [[nodiscard]] bool allows(const Address& client) const noexcept { return setup_.allowed.contains(client); }
  // Whether there is work that only the end of the loop's turn gets done.
  [[nodiscard]] bool needs_turn() const noexcept { return misses_.needs_flush(); }

 private:
  bool screen(Request& request, dns::Lookup& lookup);
  bool answer_locally(Request& request, const dns::Query& query);
  void answer_with(Request& request, const dns::Query& query, std::span<const LocalRecord> records, Seconds ttl);
  void reject(Request& request, const dns::Query& query, dns::Rcode rcode, std::optional<dns::ExtendedError> error,
              Source source = Source::rejected);
  [[nodiscard]] std::optional<dns::Subnet> subnet_for(const dns::Query& query, const Address& client) const noexcept;

  const Setup& setup_;
  dns::AnswerCache& cache_;
  Misses& misses_;
  Journal& journal_;
  const bool has_local_data_;
  const Networks non_public_ = Networks::non_public();
  std::array<dns::Lookup, kMaxBatch> lookups_;
};

}  // namespace larder::resolver
