#pragma once

#include "client/resolver/worker/admission.hpp"
#include "client/resolver/worker/miss_handler.hpp"

namespace larder::resolver {

// One message from a client. The listener sets the first three fields, and the Responder sets the rest.
struct Request {
  Client client;
  Bytes message;
  MutableBytes out;

  std::size_t reply_bytes = 0;  // This many bytes of `out` are the reply. It is 0 if there is none, or none yet.
  bool deferred = false;        // The query has to wait, and its reply comes through Listener::deliver().
};

// The path of a hit. It checks each query, answers it from local data or the cache, or gives it to the MissHandler. A
// hit makes no system call and allocates nothing, unless it has an alias to follow.
class Responder {
 public:
  static constexpr std::size_t kMaxBatch = 32;

  Responder(const Setup& setup, dns::AnswerCache& cache, MissHandler& misses, WorkerStatus& status,
            ReplyRecorder& recorder);

  // Requires at most kMaxBatch requests.
  void respond(std::span<Request> requests);

  [[nodiscard]] const Admission& admission() const noexcept { return admission_; }
  // Returns true if a miss waits for the end of the event loop's turn, so that a listener should stop reading.
  [[nodiscard]] bool needs_flush() const noexcept { return misses_.needs_flush(); }

 private:
  // Makes the first `size` bytes of the request's buffer its reply, and records that.
  void reply(Request& request, std::size_t size, const dns::Query& query, dns::Rcode rcode, ReplySource source,
             const ReplyDetails& details) {
    request.reply_bytes = finish_reply(request.client, query, request.out, size);
    recorder_.add(request.client, query, request.out.first(size), rcode, source, now_, details);
  }
  bool admit(Request& request, const dns::Query& query);
  bool prepare_lookup(Request& request, dns::Lookup& lookup);
  void finish_hit(Request& request, const dns::Lookup& hit);
  void answer_with(Request& request, const dns::Query& query, const LocalAnswer& answer, Bytes name);
  void reject(Request& request, const dns::Query& query, dns::Rcode rcode,
              const std::optional<dns::ExtendedError>& error);

  const Setup& setup_;
  dns::AnswerCache& cache_;
  MissHandler& misses_;
  ReplyRecorder& recorder_;
  Time now_ = 0;  // The clock is read once for each batch.
  Admission admission_;
  const LocalAnswers local_{setup_};
  const AliasBoundaries boundaries_{setup_};
  std::array<dns::Lookup, kMaxBatch> lookups_;
};

}  // namespace larder::resolver
