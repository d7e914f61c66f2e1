#pragma once

#include "client/common/fleet/shared_state.hpp"
#include "client/common/valkey/cluster.hpp"
#include "client/lib/answers/answer_cache.hpp"

namespace larder::fleet {

// One worker's use of Valkey: it looks there after a local miss, and shares what the upstream says. Nothing here blocks
// once it is constructed, and no failure of Valkey's is more than a miss.
class RemoteCache {
 public:
  // One that waits for a lookup. It gets calls until one of them ends the lookup, and none from within look_up().
  class Asker {
   public:
    // The response is as an upstream would give it at `now`, and as unchecked. True takes it and ends the lookup.
    virtual bool on_fleet_answer(Bytes response, Time now) = 0;
    virtual void on_fleet_miss() = 0;

   protected:
    ~Asker() = default;
  };

  // Runs the loop for up to a second, until Valkey has answered or failed, so that a new host's first queries are not
  // the ones that find it unconnected. With `reports`, it logs Valkey's troubles.
  RemoteCache(program::EventLoop& loop, const ValkeyConfig& config, const dns::Settings& cache,
              const SharedPurgeState& purge_state, Counters& counters, bool reports);

  // Take it at the miss and give it to share(), so that an answer in flight cannot undo a purge. Empty while this host
  // may have missed one.
  [[nodiscard]] std::optional<PurgeVersion> purge_version(const dns::Query& query) const;

  // `query` is what would go upstream, and outlives the lookup. For a refresh, `held_until` is when the local entry
  // expires, and only a newer answer will do. False means that Valkey is not asked, and the asker gets no call.
  [[nodiscard]] bool look_up(const dns::Query& query, Time held_until, Asker& asker);

  // For a response that has just come from the upstream.
  void share(const dns::Stored& stored, PurgeVersion purge_version);

  // Call it about once a second.
  void tick() noexcept { counters_.connected = cluster_.healthy(); }

 private:
  [[nodiscard]] std::vector<dns::Variant> variants_for(const dns::Query& query) const;
  Outcome offer(const Reply& values, const dns::Query& query, Time held_until, Asker& asker);
  void on_change(const Node& node, bool was_up);
  void report_error(const Reply& reply);
  void count(Outcome outcome) noexcept { ++counters_.lookups[static_cast<std::size_t>(outcome)]; }

  const dns::Settings& cache_;
  const SharedPurgeState& purge_state_;
  Counters& counters_;
  const bool reports_;
  std::set<std::string> reported_nodes_;
  Clock::time_point report_error_at_;
  Cluster cluster_;
  std::array<std::uint8_t, dns::kMaxMessageBytes> response_;
};

}  // namespace larder::fleet
