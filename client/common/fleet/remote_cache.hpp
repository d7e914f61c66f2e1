#pragma once

#include "client/common/fleet/shared_state.hpp"
#include "client/common/valkey/cluster.hpp"
#include "client/lib/answers/answer_cache.hpp"

namespace larder::fleet {

// One worker's view of the fleet's cache in Valkey. The worker looks there after a miss in the arena, and stores the
// upstream's responses there. No call blocks after construction, and a failure of Valkey only causes a miss.
class RemoteCache {
 public:
  // Receives the result of a lookup. It is called until a call ends the lookup, and never from within look_up().
  class LookupHandler {
   public:
    // Offers a response as an upstream would give it at `now`, which needs the same checks. Return true to accept it
    // and end the lookup.
    virtual bool on_response(Bytes response, Time now) = 0;
    // Ends the lookup without an answer.
    virtual void on_miss() = 0;

   protected:
    ~LookupHandler() = default;
  };

  // Runs the loop for up to a second, until Valkey has answered or failed, so that a new host's first queries can use
  // it. With `logs_errors`, it logs Valkey's failures and recoveries.
  RemoteCache(program::EventLoop& loop, const valkey::Config& config, const dns::Settings& cache,
              const SharedPurgeState& purge_state, Counters& counters, bool logs_errors);

  // Returns the name's purge version, or nothing while this host may have missed a purge. Call it at the miss and pass
  // the result to store(), so that a response in flight cannot undo a purge.
  [[nodiscard]] std::optional<PurgeVersion> purge_version(const dns::Query& query) const;

  // Starts a lookup of `query`, as it would go upstream. For a refresh, `held_until` is when the local entry expires,
  // and only an answer that lasts longer is offered. Returns false, and never calls `handler`, if Valkey cannot be
  // asked. Requires that `query` and `handler` outlive the lookup.
  [[nodiscard]] bool look_up(const dns::Query& query, Time held_until, LookupHandler& handler);

  // Stores in Valkey a response that has just come from the upstream.
  void store(const dns::Stored& stored, PurgeVersion purge_version);

  // Updates the `connected` gauge. Call it about once a second.
  void update_gauge() noexcept { counters_.connected = cluster_.healthy(); }

 private:
  [[nodiscard]] std::vector<dns::Variant> variants_for(const dns::Query& query) const;
  LookupResult offer(const valkey::Reply& values, const dns::Query& query, Time held_until, LookupHandler& handler);
  void on_change(const valkey::Node& node, bool was_up);
  void report_error(const valkey::Reply& reply);
  void count(LookupResult outcome) noexcept { ++counters_.lookups[static_cast<std::size_t>(outcome)]; }

  const dns::Settings& cache_;
  const SharedPurgeState& purge_state_;
  Counters& counters_;
  const bool logs_errors_;
  std::set<std::string> reported_nodes_;
  std::chrono::steady_clock::time_point report_error_at_;
  valkey::Cluster cluster_;
  std::array<std::uint8_t, dns::kMaxMessageBytes> response_;
};

}  // namespace larder::fleet
