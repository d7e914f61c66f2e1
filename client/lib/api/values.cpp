// These are the calls for values of the caller's own.
#include "client/lib/api/cache.hpp"
#include "client/lib/cache/value_key.hpp"

namespace {

using larder::cache::ValueKey;

static_assert(LARDER_MAX_KEY_SIZE == ValueKey::kMaxKeyBytes && LARDER_MAX_VALUE_SIZE <= larder::arena::kMaxValueBytes);

std::optional<ValueKey> value_key(const larder_cache* cache, const char* space, const void* key,
                                  std::size_t size) noexcept {
  if (cache == nullptr || space == nullptr || (key == nullptr && size != 0)) return std::nullopt;
  return ValueKey::of(space, {static_cast<const std::uint8_t*>(key), size});
}

// The purge epoch lies where an answer's ticket has it, and the lowest bit tells a ticket from LARDER_NO_TICKET.
larder_ticket ticket_of(larder::arena::Epoch epoch) noexcept { return larder_ticket{epoch} << 32 | 1; }

}  // namespace

// These lookups count as neither hits nor misses, which are about answers. They do keep a value from eviction.
larder_status larder_get(larder_cache* cache, const char* space, const void* key, size_t key_size,
                         larder_value* value) {
  const std::optional<ValueKey> stored_key = value_key(cache, space, key, key_size);
  if (!stored_key || value == nullptr) return LARDER_BAD_ARGUMENT;
  larder::cache::Handle& handle = cache->answers.handle();
  const larder::arena::KeyHash hash = handle.hash(stored_key->bytes());
  const larder::Time now = larder::current_time();
  const larder::arena::Entry* entry = handle.find(stored_key->bytes(), hash, now);
  if (entry == nullptr) {
    handle.maintain_if_due();
    *value = {.ticket = ticket_of(handle.epoch())};
    return LARDER_MISS;
  }
  handle.raise_heat(hash);
  *value = {entry->value().data(), entry->value().size(), entry->discard_at() - now, ticket_of(handle.epoch())};
  return LARDER_OK;
}

larder_status larder_put(larder_cache* cache, larder_ticket ticket, const char* space, const void* key, size_t key_size,
                         const void* data, size_t size, uint32_t ttl) {
  const std::optional<ValueKey> stored_key = value_key(cache, space, key, key_size);
  const bool is_in_range = size <= LARDER_MAX_VALUE_SIZE && ttl >= 1 && ttl <= larder::dns::kMaxTtl;
  if (!stored_key || !is_in_range || (data == nullptr && size != 0)) return LARDER_BAD_ARGUMENT;
  larder::cache::Handle& handle = cache->answers.handle();
  const larder::Bytes bytes(static_cast<const std::uint8_t*>(data), size);
  const auto epoch = ticket != LARDER_NO_TICKET ? static_cast<larder::arena::Epoch>(ticket >> 32) : handle.epoch();
  const bool queued = handle.insert({stored_key->bytes(), bytes, larder::current_time() + ttl}, epoch);
  return queued ? LARDER_OK : LARDER_DROPPED;
}

larder_status larder_erase(larder_cache* cache, const char* space, const void* key, size_t key_size) {
  const std::optional<ValueKey> stored_key = value_key(cache, space, key, key_size);
  if (!stored_key) return LARDER_BAD_ARGUMENT;
  return cache->answers.handle().erase(stored_key->bytes()) ? LARDER_OK : LARDER_DROPPED;
}
