#include "server/store/renewal_schedule.hpp"

namespace larder::server {
namespace {

using namespace std::chrono_literals;

// This leaves the rest of an entry's last second for the fetch.
constexpr std::chrono::milliseconds kSweepTime = 600ms;
// A renewal comes a second early, so a shorter life would gain too little.
constexpr Seconds kShortestLife = 3;
// Demand is judged from this many recent lifetimes.
constexpr double kRememberedLifetimes = 12;
// Readers report few hits on a hot entry. Cooling it at birth makes sure that a life with hits has reports.
constexpr arena::Heat kCoolingAtBirth = 2;

}  // namespace

// A key with no history yet is worth a little, and one whose entry has expired is worth less by the minute.
double RenewalSchedule::Record::worth(Time now) const noexcept {
  if (state == State::unused) return 0;
  return (lookups + 0.25) / (lifetimes + 1) / (1 + (now - std::min(now, expires_at)) / 60.0);
}

void RenewalSchedule::Record::observe(double more_lookups, double more_lifetimes) noexcept {
  const double scale = std::min(1.0, kRememberedLifetimes / (lifetimes + more_lifetimes));
  lookups = static_cast<float>((lookups + more_lookups) * scale);
  lifetimes = static_cast<float>((lifetimes + more_lifetimes) * scale);
}

void RenewalSchedule::prefetch(KeyHash hash) const noexcept {
  if (const Row* row = table_.row_for(hash)) arena::prefetch_lines(row, 0, sizeof(Row) / kCacheLineBytes);
}

void RenewalSchedule::record_insert(KeyHash hash, const arena::RenewalTerms& terms, Time now) {
  while (table_.row_for(hash) == nullptr && !table_.is_whole()) store_.extend(table_, now);
  Row* const row = table_.row_for(hash);
  const std::optional<arena::Entry> entry = store_.get(hash);
  if (row == nullptr || !entry || store_.expiry_of(*entry) <= now) return;
  const Time expires_at = store_.expiry_of(*entry);
  const double life = expires_at - now;
  const std::uint8_t group = group_of(terms, now);
  RenewalBudget& budget = budgets_[group];

  Record* record = std::ranges::find(*row, hash.bits, &Record::hash);
  if (record == row->end()) {
    budget.record(1, 0);
    record = admit(*row, hash, entry->heat(), now);
    if (record == nullptr) return;
  } else if (record->state != State::lapsed && expires_at <= record->expires_at + 1) {
    return;  // The upstream is a cache too, and has given the rest of the same life.
  } else if (record->state == State::offered && now <= record->expires_at + kShortestLife) {
    // Where the new life overlaps the old one, the rest of the fetch is extra too.
    const double overlap = std::min(1.0, (record->expires_at - std::min(now, record->expires_at)) / life);
    budget.record(0, overlap * (1 - record->charged_percent / 100.0));
  } else {
    if (record->state == State::living) end_life(*record, entry->heat());
    if (now >= record->expires_at) record->observe(1, (now - record->expires_at) / life);
    record->charged_percent = 0;
    budget.record(1, 0);
  }
  record->state = life >= kShortestLife ? State::living : State::lapsed;
  record->expires_at = expires_at;
  record->group = group;
  record->heat_at_birth = store_.cool(hash, kCoolingAtBirth);
}

// Returns null if every record of the row is worth more. A new key's heat says how much it was asked for before.
RenewalSchedule::Record* RenewalSchedule::admit(Row& row, KeyHash hash, arena::Heat heat, Time now) noexcept {
  const auto lookups = static_cast<float>(arena::approximate_hits(std::min<arena::Heat>(heat, 2)));
  const Record fresh{hash.bits, now, lookups, heat != 0 ? 2.0F : 0.0F, State::living};
  Record& least = *std::ranges::min_element(row, {}, [&](const Record& record) { return record.worth(now); });
  return least.worth(now) > fresh.worth(now) ? nullptr : &(least = fresh);
}

// Returns the hits that the life had, going by the rise in its heat.
double RenewalSchedule::end_life(Record& record, arena::Heat heat) noexcept {
  const auto hits = static_cast<double>(arena::approximate_hits(heat) -
                                        arena::approximate_hits(std::min(heat, record.heat_at_birth)));
  record.observe(hits, 1);
  record.state = State::lapsed;
  if (record.charged_percent != 0)
    budget_of(record).record(0, RenewalBudget::extra_after(hits) - record.charged_percent / 100.0);
  return hits;
}

void RenewalSchedule::record_repeats(const arena::RenewalTerms& terms, std::uint32_t count) noexcept {
  const auto found = std::ranges::find(budgets_, terms, &RenewalBudget::terms);
  if (found != budgets_.end()) found->record(count, count);
}

// New terms take the place of those that have gone unused for longest.
std::uint8_t RenewalSchedule::group_of(const arena::RenewalTerms& terms, Time now) noexcept {
  auto group = std::ranges::find(budgets_, terms, &RenewalBudget::terms) - budgets_.begin();
  if (group == kMaxGroups) {
    group = std::ranges::min_element(used_at_) - used_at_.begin();
    budgets_[group] = RenewalBudget(terms);
  }
  used_at_[group] = now;
  return static_cast<std::uint8_t>(group);
}

void RenewalSchedule::sweep(Time now, std::chrono::milliseconds into_second, const Offer& offer) {
  if (now != swept_second_) {
    for (RenewalBudget& budget : budgets_) budget.pass(now - swept_second_);
    swept_second_ = now;
    swept_rows_ = 0;
  }
  const std::size_t end = table_.size() * std::min(into_second, kSweepTime).count() / kSweepTime.count();
  for (; swept_rows_ < end; ++swept_rows_) {
    for (Record& record : table_[swept_rows_]) {
      if (record.expires_at - now <= 1 && record.state == State::living) consider(record, now, offer);
    }
  }
}

void RenewalSchedule::consider(Record& record, Time now, const Offer& offer) {
  const std::optional<arena::Entry> entry = store_.get({record.hash});
  if (!entry || store_.expiry_of(*entry) > now + 1) {
    record.state = State::lapsed;  // It was purged or evicted, or replaced by a client that does not renew.
    return;
  }
  // A life without a hit may mean that the key is no longer wanted, whatever its past.
  const double hits = end_life(record, entry->heat());
  const double demand = hits == 0 ? std::min(record.demand(), 1.0) : record.demand();
  RenewalBudget& budget = budget_of(record);
  if (!budget.allows(demand) || !offer(budget.terms(), entry->key())) return;
  record.state = State::offered;
  record.charged_percent = static_cast<std::uint8_t>(std::ceil(100 * RenewalBudget::extra_for(demand)));
  budget.record(1, record.charged_percent / 100.0);
  store_.count(arena::Counter::renewals);
}

}  // namespace larder::server
