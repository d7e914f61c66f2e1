#pragma once

#include <bitset>
#include <optional>
#include <vector>

#include "client/cachedb/format/unbound_entry.hpp"
#include "client/cachedb/open_misses.hpp"
#include "client/lib/cache/handle.hpp"

namespace larder::cachedb {

// Stores Unbound's values in the arena. A value is a DNS response followed by the time it was stored and the time it
// expires, each as 64 big-endian bits of Unix time. With no arena, every get() misses and every set() is dropped.
class Store {
 public:
  explicit Store(const arena::CacheDir& directory);

  // Returns the value, which is valid until the next call, or no bytes for a miss. Its records may be ordered and
  // compressed differently than in set(). Its TTLs are as they were when it was stored.
  [[nodiscard]] Bytes get(const dns::UnboundKey& key, ClientId client);

  // Keeps the value for `keep_for` if that is given, and otherwise until it expires. Returns false if it is malformed.
  [[nodiscard]] bool set(const dns::UnboundKey& key, Bytes value, std::optional<Seconds> keep_for, ClientId client);

  // Removes the key's entry, and returns whether there was one.
  bool erase(const dns::UnboundKey& key);

  [[nodiscard]] cache::Handle& handle() noexcept { return handle_; }

 private:
  [[nodiscard]] Time read_clocks() noexcept;
  void queue_erase(const dns::UnboundKey& key) noexcept;
  void mark_queued(const dns::UnboundKey& key) noexcept;
  void flush_if_queued(const dns::UnboundKey& key) noexcept;

  cache::Handle handle_;
  dns::Encoder encoder_;
  OpenMisses misses_;
  std::vector<std::uint8_t> stored_value_;
  std::vector<std::uint8_t> served_value_;
  std::int64_t unix_offset_ = 0;  // Adding this to the arena's time gives Unix time.

  // A SET is acknowledged before larderd has applied it. These bits, indexed by a hash of the key, mark the keys that
  // may still be in the ring, so that only a GET of such a key waits for larderd.
  std::bitset<4096> queued_keys_;
  bool server_stalled_ = false;
};

}  // namespace larder::cachedb
