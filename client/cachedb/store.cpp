#include "client/cachedb/store.hpp"

#include <algorithm>
#include <cstdlib>

namespace larder::cachedb {
namespace {

constexpr std::size_t kTimesBytes = 16;
// Unbound removes an entry by storing this value over it.
constexpr std::array<std::uint8_t, 4> kRemoval{};
// This is half of the time after which Unbound gives up on a command.
constexpr std::chrono::milliseconds kWriteTimeout{50};

// Reads a time, and caps it so that no sum or difference overflows.
std::int64_t read_unix_time(const std::uint8_t* from) noexcept {
  const std::uint64_t time = __builtin_bswap64(load_unaligned<std::uint64_t>(from));
  return static_cast<std::int64_t>(std::min(time, std::uint64_t{1} << 60));
}

void write_unix_time(std::uint8_t* to, std::int64_t time) noexcept {
  store_unaligned(to, __builtin_bswap64(static_cast<std::uint64_t>(time)));
}

Seconds at_most(std::int64_t seconds, Seconds limit) noexcept {
  return static_cast<Seconds>(std::clamp<std::int64_t>(seconds, 0, limit));
}

// Encodes an answer that is fresh for at most `lifetime` seconds, and is kept for `retention` seconds if that is given.
const dns::Encoded& encode_for(dns::Encoder& encoder, Bytes response, Time stored_at, std::int64_t lifetime,
                               std::optional<std::int64_t> retention) {
  dns::Policy policy{.keep_unrelated = true};
  if (retention) {
    lifetime = std::min(lifetime, *retention);
    policy.stale_seconds = at_most(*retention - lifetime, dns::kMaxStaleSeconds);
  }
  const dns::Encoded& encoded = encoder.encode(response, dns::DnssecLevel::dnssec, policy, stored_at);
  // The lifetime nearly always equals the lowest TTL. Use it as max_ttl only otherwise, since that lowers all the TTLs.
  if (encoded.cacheability != dns::Cacheability::cacheable || encoded.answer().ttl <= lifetime) return encoded;
  policy.max_ttl = policy.max_negative_ttl = at_most(lifetime, dns::kMaxTtl);
  return encoder.encode(response, dns::DnssecLevel::dnssec, policy, stored_at);
}

}  // namespace

Store::Store(const arena::CacheDir& directory)
    : handle_(directory), served_value_(dns::kMaxMessageBytes + kTimesBytes) {}

Bytes Store::get(const dns::UnboundKey& key, ClientId client) {
  flush_if_queued(key);
  const Time now = read_clocks();
  const arena::KeyHash hash = handle_.hash(key.bytes());
  const arena::Entry* entry = handle_.find(key.bytes(), hash, now);
  const auto found = entry ? dns::UnboundEntry::parse(entry->fields()) : std::nullopt;
  const MutableBytes room = MutableBytes(served_value_).first(dns::kMaxMessageBytes);
  const std::size_t size = found ? found->write_response(found->answer.stored_at(), room) : 0;
  if (size == 0) {
    handle_.count_miss(hash);
    misses_.open(key.fingerprint(), client, handle_.epoch(), now);
    return {};
  }

  handle_.count_hit(hash);
  write_unix_time(&served_value_[size], found->answer.stored_at() + unix_offset_);
  write_unix_time(&served_value_[size + 8], found->answer.expires_at + unix_offset_);
  // Unbound fetches an expired answer again, whether or not it serves it meanwhile.
  if (!found->answer.fresh_at(now + 1)) misses_.open(key.fingerprint(), client, handle_.epoch(), now);
  return {served_value_.data(), size + kTimesBytes};
}

bool Store::set(const dns::UnboundKey& key, Bytes value, std::optional<Seconds> keep_for, ClientId client) {
  if (same_bytes(value, kRemoval)) {
    queue_erase(key);
    return true;
  }
  if (value.size() < dns::kHeaderBytes + kTimesBytes || value.size() > dns::kMaxMessageBytes + kTimesBytes)
    return false;
  const Bytes response = value.first(value.size() - kTimesBytes);
  const std::int64_t unix_stored_at = read_unix_time(&value[response.size()]);
  const std::int64_t lifetime = read_unix_time(&value[response.size() + 8]) - unix_stored_at;

  const Time now = read_clocks();
  // The age is -1 if the wall clock has already begun the next second. Beyond the upper limit, any answer has expired.
  const std::int64_t age =
      std::clamp<std::int64_t>(now + unix_offset_ - unix_stored_at, -1, dns::kMaxTtl + dns::kMaxStaleSeconds);
  const auto retention = keep_for ? std::optional(age + *keep_for) : std::nullopt;
  const dns::Encoded& encoded = encode_for(encoder_, response, static_cast<Time>(now - age), lifetime, retention);
  if (encoded.cacheability == dns::Cacheability::malformed) return false;

  const auto epoch = misses_.close(key.fingerprint(), client);
  if (encoded.cacheability == dns::Cacheability::cacheable && now < encoded.discard_at) {
    dns::UnboundEntry::encode(response, encoded, stored_value_);
    mark_queued(key);
    handle_.insert({key.bytes(), stored_value_, encoded.discard_at}, epoch ? *epoch : handle_.epoch());
  } else if (encoded.cacheability != dns::Cacheability::failure) {
    queue_erase(key);  // An answer that is not kept still supersedes the one before.
  }
  return true;
}

bool Store::erase(const dns::UnboundKey& key) {
  flush_if_queued(key);
  const bool found = handle_.find(key.bytes(), current_time()) != nullptr;
  queue_erase(key);
  return found;
}

Time Store::read_clocks() noexcept {
  const Instant now = Instant::now();
  // The two clocks tick at different moments, so their offset jitters by a second. Ignoring that lets get() return
  // exactly the times that set() was given.
  const std::int64_t offset = now.unix_seconds - now.time;
  if (std::abs(offset - unix_offset_) > 1) unix_offset_ = offset;
  return now.time;
}

void Store::queue_erase(const dns::UnboundKey& key) noexcept {
  mark_queued(key);
  handle_.erase(key.bytes());
}

void Store::mark_queued(const dns::UnboundKey& key) noexcept {
  if (!handle_.has_queued()) {
    queued_keys_.reset();
    server_stalled_ = false;
  }
  queued_keys_[key.fingerprint() % queued_keys_.size()] = true;
}

void Store::flush_if_queued(const dns::UnboundKey& key) noexcept {
  if (!queued_keys_[key.fingerprint() % queued_keys_.size()] || server_stalled_ || !handle_.connected()) return;
  server_stalled_ = !handle_.flush(kWriteTimeout);
  if (!server_stalled_) queued_keys_.reset();
}

}  // namespace larder::cachedb
