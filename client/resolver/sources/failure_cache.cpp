#include "client/resolver/sources/failure_cache.hpp"

#include "arena/support/base/hash.hpp"
#include "client/lib/dns/wire.hpp"

namespace larder::resolver {
namespace {

constexpr std::chrono::seconds kFirstFailureTime(2);
constexpr std::uint32_t kMaxFailureDoublings = 4;

void keep_errors(Bytes errors, FailureCache::Failure& failure) {
  const bool keep_texts = errors.size() <= FailureCache::kMaxErrorBytes;
  dns::for_each_option(errors, [&](std::uint16_t code, Bytes data) {
    if (!keep_texts) data = data.first(std::min<std::size_t>(data.size(), 2));
    if (failure.error_bytes + 4 + data.size() > FailureCache::kMaxErrorBytes) return;
    copy_bytes(dns::write16(dns::write16(&failure.error_options[failure.error_bytes], code), data.size()), data);
    failure.error_bytes += static_cast<std::uint32_t>(4 + data.size());
  });
}

}  // namespace

std::optional<FailureCache::Failure> FailureCache::find(Bytes key, Clock::time_point now) const noexcept {
  const std::optional<Failure> failure = read(hash_bytes(key, seed_));
  return failure && now < failure->until ? failure : std::nullopt;
}

void FailureCache::add(Bytes key, Bytes errors, Clock::time_point now, const Route* route) const noexcept {
  const std::uint64_t key_hash = hash_bytes(key, seed_);
  Failure failure{};
  if (const std::optional<Failure> last = read(key_hash)) {
    if (now < last->until) return;  // Another worker has just met the same failure.
    const bool recurs = now < last->until + kFirstFailureTime * (1U << kMaxFailureDoublings);
    const Clock::time_point failed_at = last->until - kFirstFailureTime * (1U << last->repeats);
    if (recurs && (route == nullptr || route->has_worked_since(failed_at)))
      failure.repeats = std::min(last->repeats + 1, kMaxFailureDoublings);
  }
  failure.until = now + kFirstFailureTime * (1U << failure.repeats);
  keep_errors(errors, failure);

  const auto words = std::bit_cast<std::array<std::uint64_t, kWords>>(failure);
  Slot& slot = slots_[key_hash % kSlots];
  for (std::size_t i = 0; i < kWords; ++i) slot.words[i].store(words[i], std::memory_order_relaxed);
  slot.checksum.store(hash_bytes(object_bytes(words), key_hash), std::memory_order_relaxed);
}

std::optional<FailureCache::Failure> FailureCache::read(std::uint64_t key_hash) const noexcept {
  const Slot& slot = slots_[key_hash % kSlots];
  const std::uint64_t checksum = slot.checksum.load(std::memory_order_relaxed);
  if (checksum == 0) return std::nullopt;
  std::array<std::uint64_t, kWords> words;
  for (std::size_t i = 0; i < kWords; ++i) words[i] = slot.words[i].load(std::memory_order_relaxed);
  if (hash_bytes(object_bytes(words), key_hash) != checksum) return std::nullopt;
  return std::bit_cast<Failure>(words);
}

}  // namespace larder::resolver
