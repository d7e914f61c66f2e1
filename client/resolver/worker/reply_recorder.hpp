#pragma once

#include "client/resolver/extended_errors.hpp"
#include "client/resolver/worker/query_log.hpp"

namespace larder::resolver {

// Notes each reply in the counters, the samples and the query log. Without a query log it reads no clock, makes no
// system call and allocates nothing.
class ReplyRecorder {
 public:
  ReplyRecorder(WorkerStatus& status, QueryLog& log) noexcept
      : counters_(status.replies), log_(log), queries_(status.query_samples), failures_(status.failure_samples) {}

  void add(const Client& client, const dns::Query& query, Bytes reply, dns::Rcode rcode, ReplySource source, Time now,
           const ReplyDetails& details) {
    counters_.add(query.type, rcode, source, details.wait);
    const bool has_failed = rcode == dns::Rcode::servfail;
    if (queries_.picks(now)) sample(queries_, client, query, source, has_failed, details);
    // Failures have a sample of their own, so that a few are seen among many hits.
    if (has_failed && failures_.picks(now)) sample(failures_, client, query, source, has_failed, details);
    if (log_.is_on()) log_.add(client, query, reply, rcode, source, details);
  }
  // Notes a query that gets no reply, so that its client is still seen to be busy.
  void add_dropped(const Client& client, const dns::Query& query, Time now) noexcept {
    if (queries_.picks(now)) sample(queries_, client, query, ReplySource::rejected, false, kNoDetails);
  }

 private:
  [[gnu::noinline]] static void sample(QuerySampler& sampler, const Client& client, const dns::Query& query,
                                       ReplySource source, bool has_failed, const ReplyDetails& details) noexcept {
    QuerySample sample{.type = query.type,
                       .error = details.error ? details.error->code : ede::kOther,
                       .source = source,
                       .has_failed = has_failed,
                       .is_ipv6 = client.address.is_v6()};
    std::ranges::copy(client.address.ip(), sample.ip.begin());
    sampler.add(sample, query.name());
  }

  ReplyCounters& counters_;
  QueryLog& log_;
  QuerySampler queries_;
  QuerySampler failures_;
};

}  // namespace larder::resolver
