#include "client/lib/answers/renewals.hpp"

#include "arena/support/base/hash.hpp"

namespace larder::dns {
namespace {

constexpr std::chrono::seconds kRoundInterval(1);
// The clocks of two caches tick at different moments, so the same expiry can look this much later.
constexpr Seconds kExpiryRounding = 1;
constexpr unsigned kSkipsBeforeProbe = 16;
constexpr double kLearningRate = 1.0 / 16;

}  // namespace

bool Renewals::next(Lookup& lookup, std::chrono::milliseconds now) {
  while (!due_.empty() && due_.front().at <= now) {
    const std::uint64_t id = due_.front().id;
    due_.pop_front();
    if (!resume(id, time_at(now))) {
      open_.erase(id);
    } else if (take_round(id, lookup, now)) {
      return true;
    }
  }
  arena::RenewalQueue::KeyBuffer buffer;
  for (Bytes key; !(key = handle_.next_to_renew(buffer)).empty();) {
    const std::optional<std::uint64_t> id = begin(key, time_at(now));
    if (id && take_round(*id, lookup, now)) return true;
  }
  return false;
}

std::optional<Time> Renewals::expiry_of(Bytes key, Time now) noexcept {
  const arena::Entry* entry = handle_.find(key, now);
  const auto answer = entry != nullptr ? Answer::parse(entry->value(), entry->discard_at()) : std::nullopt;
  return answer ? std::optional(answer->expires_at) : std::nullopt;
}

// Returns nothing if the answer has gone or been refreshed since larderd looked.
std::optional<std::uint64_t> Renewals::begin(Bytes key, Time now) {
  const std::optional<Time> expires_at = expiry_of(key, now - 1);
  if (!expires_at || *expires_at < now || *expires_at > now + 1) return std::nullopt;
  const std::uint64_t id = hash_bytes(key);
  const auto round = static_cast<std::uint8_t>(now + 1 - *expires_at);
  const bool is_new =
      open_.try_emplace(id, Renewal{std::string(as_text(key)), *expires_at, handle_.epoch(), round}).second;
  return is_new ? std::optional(id) : std::nullopt;
}

// Moves on to the next round. Returns false if the renewal is over: it has succeeded, the upstream has not responded,
// another process has fetched the answer, or there has been a purge.
bool Renewals::resume(std::uint64_t id, Time now) noexcept {
  Renewal& renewal = open_.find(id)->second;
  if (++renewal.round >= kRounds || renewal.awaits_response || renewal.epoch != handle_.epoch()) return false;
  if (now > renewal.expires_at + kRounds) return false;
  return expiry_of(text_bytes(renewal.key), now).value_or(0) <= renewal.expires_at + kExpiryRounding;
}

bool Renewals::take_round(std::uint64_t id, Lookup& lookup, std::chrono::milliseconds now) {
  due_.push_back({now + kRoundInterval, id});
  Renewal& renewal = open_.find(id)->second;
  const std::optional<Query> query = is_worth_asking(renewal.round) ? query_for(text_bytes(renewal.key)) : std::nullopt;
  if (!query) return false;
  if (std::exchange(renewal.has_asked, true)) handle_.count_repeated_renewal();
  renewal.awaits_response = true;
  lookup.query = *query;
  lookup.subnet.reset();
  // Once the answer has expired, clients miss on it too, and this fetch can merge with theirs.
  lookup.expires_at = time_at(now) < renewal.expires_at ? renewal.expires_at : 0;
  return true;
}

bool Renewals::is_worth_asking(std::size_t round) noexcept {
  return success_[round] >= kLeastSuccess || ++skipped_[round] % kSkipsBeforeProbe == 0;
}

// Returns nothing for a key that this handle's own misses would not store.
std::optional<Query> Renewals::query_for(Bytes key) const {
  const std::optional<KeyParts> parts = parse_key(key);
  if (!parts) return std::nullopt;
  Query query = Query::about(text_bytes(parts->name), parts->type);
  query.has_edns = true;
  query.dnssec_ok = !parts->variant.without_do;
  if (parts->variant.checking_disabled) query.flags |= flag::kCheckingDisabled;
  return same_bytes(Key(query, settings_.variant_of(query)).bytes(), key) ? std::optional(query) : std::nullopt;
}

void Renewals::record_response(Bytes key, Time expires_at) noexcept {
  const auto found = open_.empty() ? open_.end() : open_.find(hash_bytes(key));
  if (found == open_.end() || !std::exchange(found->second.awaits_response, false)) return;
  Renewal& renewal = found->second;
  const bool has_gained = expires_at > renewal.expires_at + kExpiryRounding;
  success_[renewal.round] += kLearningRate * ((has_gained ? 1 : 0) - success_[renewal.round]);
  if (has_gained) renewal.round = kRounds;
}

}  // namespace larder::dns
