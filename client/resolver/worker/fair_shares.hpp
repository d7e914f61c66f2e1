#pragma once

#include <deque>
#include <map>
#include <set>

#include "client/resolver/clock.hpp"
#include "client/resolver/worker/pending_queries.hpp"

namespace larder::resolver {

// Decides who gives way when the table of pending queries is full, so that a flood harms only its own kind.
//
// The misses fall into groups. A miss belongs to the longest zone that holds its name and has kMinGroup misses, or else
// to its route's zone. Within a zone, a client that has kMinGroup misses is a group of its own. The largest groups
// lose misses to the others. The groups come from a survey of the full table, so a table with room costs nothing.
class FairShares {
 public:
  static constexpr std::size_t kMinGroup = 64;

  explicit FairShares(const PendingQueries& table) noexcept : table_(table) {}

  // Returns the miss that must end to make room for a new one, or null if the new one is to be turned away.
  [[nodiscard]] PendingQuery* victim_for(const dns::Query& query, const Route& route, const Address& client,
                                         Clock::time_point now);

 private:
  struct Group {
    std::string zone;  // The name is in wire form and lower case.
    std::optional<Address> client;
    std::vector<const PendingQuery*> misses;
  };
  // The key is the zone's name, followed by the client's address if the group has one.
  using Groups = std::map<std::string, Group>;

  void survey(Clock::time_point now);
  [[nodiscard]] Groups find_groups();
  void choose_victims(Groups& groups);
  void log_largest(const Groups& groups, Clock::time_point now);
  [[nodiscard]] PendingQuery* next_victim();
  [[nodiscard]] Bytes zone_of(Bytes name, const Route& route) const;

  const PendingQueries& table_;
  std::set<std::string, std::less<>> busy_zones_;  // These had kMinGroup misses.
  std::set<std::string> largest_;                  // These are the keys of the groups that lose misses.
  std::deque<std::string> victims_;                // These are the keys of those misses, in order.
  Clock::time_point surveyed_at_;
  Clock::time_point next_log_at_;
};

}  // namespace larder::resolver
