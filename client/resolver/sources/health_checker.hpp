#pragma once

#include <unordered_map>

#include "client/resolver/sources/upstream_connection.hpp"

namespace larder::resolver {

// Finds out whether an upstream is down, and logs when that changes.
//
// A timeout proves nothing, since a name's own servers may be dead. So an upstream that falls silent is sent probes,
// which ask for the NS records of the zone that it serves. Any response shows that it is up. Every worker may watch the
// same upstream, and one of them sends each probe.
class HealthChecker {
 public:
  HealthChecker(Scheduler& scheduler, QuerySender& sender);
  ~HealthChecker();

  // Probes the upstream, from a second after `silent_since`, until it is up and has responded since then.
  void watch(const Upstream& upstream, const Route& route, Clock::time_point silent_since);

  void on_response(const Upstream& upstream, Clock::time_point sent_at, Clock::time_point now);
  // Marks the upstream as down at once, and watches for its return.
  void on_unreachable(const Upstream& upstream, const Route& route, std::string_view reason);

 private:
  class Check;

  Scheduler& scheduler_;
  QuerySender& sender_;
  std::unordered_map<const Upstream*, std::unique_ptr<Check>> checks_;
};

}  // namespace larder::resolver
