#include "client/resolver/worker/fair_shares.hpp"

#include <algorithm>
#include <numeric>

#include "arena/support/daemon/log.hpp"
#include "client/resolver/local/lower_name.hpp"

namespace larder::resolver {
namespace {

// A survey reads the whole table, so it names enough victims to make its cost for each one small.
constexpr std::size_t kVictimsPerSurvey = PendingQueries::kMaxPending / 8;
constexpr std::chrono::seconds kSurveyLifetime(1);
constexpr std::chrono::minutes kFullTableLogInterval(1);
constexpr unsigned kMaxZoneDepth = 16;  // This bounds the work for names with many labels.
// Most answers come sooner than this. It is also the default of Unbound's jostle-timeout.
constexpr Milliseconds kMinAgeToReplace(200);

using Counts = std::unordered_map<std::string_view, std::size_t, SeededHash>;

// A miss, and the longest zone that the survey has found for it so far.
struct Surveyed {
  [[nodiscard]] std::string_view zone() const noexcept { return name.view().substr(name.view().size() - zone_bytes); }
  // Returns the zone that is one label longer. Requires that the zone is not the whole name.
  [[nodiscard]] std::string_view child_zone() const noexcept {
    Bytes child = name.bytes();
    while (parent_of(child).size() > zone_bytes) child = parent_of(child);
    return as_text(child);
  }

  const PendingQuery* miss;
  LowerName name;
  std::size_t zone_bytes;
};

std::string group_key(std::string_view zone, const Address& client) {
  return std::string(zone).append(as_text(client.ip()));
}

// The root and a top-level domain hold everybody's names, unless the operator forwards that domain.
bool is_everybodys(Bytes zone, const Route& route) noexcept {
  return zone.size() == 1 || (parent_of(zone).size() == 1 && route.zone.size() == 1);
}

}  // namespace

PendingQuery* FairShares::victim_for(const dns::Query& query, const Route& route, const Address& client,
                                     Clock::time_point now) {
  if (now - surveyed_at_ >= kSurveyLifetime || next_victim() == nullptr) survey(now);
  PendingQuery* const victim = next_victim();
  const LowerName name(query.name());
  const Bytes zone = zone_of(name.bytes(), route);
  const bool is_of_largest =
      largest_.contains(std::string(as_text(zone))) || largest_.contains(group_key(as_text(zone), client));
  if (victim == nullptr || !is_of_largest) return victim;
  // Turning a flood away keeps it from the upstreams. But a flood that is spread over many domains cannot be told from
  // the other names there, so those replace a miss that has had its chance.
  return is_everybodys(zone, route) && now - victim->opened_at >= kMinAgeToReplace ? victim : nullptr;
}

PendingQuery* FairShares::next_victim() {
  for (; !victims_.empty(); victims_.pop_front()) {
    PendingQuery* const miss = table_.find(victims_.front());
    if (miss != nullptr && miss->opened_at <= surveyed_at_) return miss;
  }
  return nullptr;
}

Bytes FairShares::zone_of(Bytes name, const Route& route) const {
  while (name.size() > route.zone.size() && !busy_zones_.contains(as_text(name))) name = parent_of(name);
  return name;
}

void FairShares::survey(Clock::time_point now) {
  surveyed_at_ = now;
  Groups groups = find_groups();
  log_largest(groups, now);
  choose_victims(groups);
}

FairShares::Groups FairShares::find_groups() {
  std::vector<Surveyed> all;
  all.reserve(table_.size());
  table_.for_each([&](const PendingQuery& miss) {
    all.push_back({&miss, LowerName(miss.query.name()), miss.route.zone.size()});
  });

  // Each round moves the misses of every busy zone one label down.
  busy_zones_.clear();
  std::vector<Surveyed*> moving(all.size());
  std::iota(moving.begin(), moving.end(), all.data());
  for (unsigned depth = 0; depth < kMaxZoneDepth && !moving.empty(); ++depth) {
    std::erase_if(moving, [](const Surveyed* each) { return each->zone_bytes == each->name.bytes().size(); });
    Counts counts;
    for (const Surveyed* each : moving) {
      if (++counts[each->child_zone()] == kMinGroup) busy_zones_.emplace(each->child_zone());
    }
    std::erase_if(moving, [&](const Surveyed* each) { return counts[each->child_zone()] < kMinGroup; });
    for (Surveyed* each : moving) each->zone_bytes = each->child_zone().size();
  }

  std::unordered_map<std::string, std::size_t, SeededHash> by_client;
  for (const Surveyed& each : all) ++by_client[group_key(each.zone(), each.miss->first_client)];
  Groups groups;
  for (const Surveyed& each : all) {
    const std::string own_key = group_key(each.zone(), each.miss->first_client);
    const bool has_own_group = by_client[own_key] >= kMinGroup;
    Group& group = groups[has_own_group ? own_key : std::string(each.zone())];
    group.zone = each.zone();
    if (has_own_group) group.client = each.miss->first_client;
    group.misses.push_back(each.miss);
  }
  return groups;
}

// Takes misses from whichever group has the most left, the older first. The oldest quarter of each group is spared, so
// that however fast queries come, some wait long enough for a slow upstream.
void FairShares::choose_victims(Groups& groups) {
  for (auto& [key, group] : groups) {
    std::ranges::sort(group.misses, std::greater(), &PendingQuery::opened_at);
    group.misses.resize(group.misses.size() - group.misses.size() / 4);
  }
  largest_.clear();
  victims_.clear();
  while (victims_.size() < kVictimsPerSurvey) {
    auto& [key, group] = *std::ranges::max_element(groups, {}, [](const auto& g) { return g.second.misses.size(); });
    largest_.insert(key);
    victims_.push_back(group.misses.back()->key);
    group.misses.pop_back();
  }
}

void FairShares::log_largest(const Groups& groups, Clock::time_point now) {
  if (now < next_log_at_) return;
  next_log_at_ = now + kFullTableLogInterval;
  const Group& group = std::ranges::max_element(groups, {}, [](auto& g) { return g.second.misses.size(); })->second;
  program::log("too many queries are waiting: {} of {} are for names in '{}', from {}; those are the first to fail",
               group.misses.size(), table_.size(), dns::name_text(text_bytes(group.zone)),
               group.client ? group.client->ip_text() : "many clients");
}

}  // namespace larder::resolver
