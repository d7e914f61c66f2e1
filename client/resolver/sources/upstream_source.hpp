#pragma once

#include "client/lib/answers/upstream_query.hpp"
#include "client/resolver/sources/answer_source.hpp"
#include "client/resolver/sources/health_checker.hpp"

namespace larder::resolver {

// Asks the upstreams of the miss's route, through a Fetch, and stores their answer. It never passes a miss on.
//
// With client subnets, one question can have a query open for each subnet, and a forged response that has no subnet
// option would match any of them (RFC 7871 section 11.2). So such a response is never used. The miss instead waits for
// the question's one query without a subnet.
class UpstreamSource final : public AnswerSource {
 public:
  UpstreamSource(Scheduler& scheduler, QuerySender& sender, dns::AnswerCache& cache)
      : scheduler_(scheduler), sender_(sender), cache_(cache) {}

  void resolve(Miss& miss, MissResults& results) override;

 private:
  struct Resolution;

  Scheduler& scheduler_;
  QuerySender& sender_;
  dns::AnswerCache& cache_;
  HealthChecker checker_{scheduler_, sender_};
  dns::SubnetQueryLimit subnet_queries_;
  dns::Encoder trial_encoder_;  // It checks a response that must not be stored unless it has a subnet.
};

}  // namespace larder::resolver
