#pragma once

#include <bitset>
#include <optional>
#include <vector>

#include "client/cachedb/format/unbound_entry.hpp"
#include "client/cachedb/open_misses.hpp"
#include "client/lib/cache/handle.hpp"

namespace larder::cachedb {

// The cache in terms of Unbound's values: a DNS response, then when it was stored and when it expires, each as 64
// big-endian bits of Unix time. With no arena every get() misses and every set() is dropped.
class Store {
 public:
  explicit Store(const arena::CacheDir& directory);

  // The value, good until the next call; empty for a miss. Its records may be ordered and compressed otherwise than
  // they came, and its TTLs are those of the time that it says it was stored.
  [[nodiscard]] Bytes get(const dns::UnboundKey& key, ClientId client);

  // Keeps the value until it expires, or else for `keep_for` from now. False if it is not one of Unbound's.
  [[nodiscard]] bool set(const dns::UnboundKey& key, Bytes value, std::optional<Seconds> keep_for, ClientId client);

  // Returns whether there was an entry.
  bool erase(const dns::UnboundKey& key);

  [[nodiscard]] cache::Handle& handle() noexcept { return handle_; }

 private:
  [[nodiscard]] Time read_clocks() noexcept;
  void queue_erase(const dns::UnboundKey& key) noexcept;
  void note_write(const dns::UnboundKey& key) noexcept;
  void await_writes(const dns::UnboundKey& key) noexcept;

  cache::Handle handle_;
  dns::Encoder encoder_;
  OpenMisses misses_;
  std::vector<std::uint8_t> stored_value_;
  std::vector<std::uint8_t> served_value_;
  std::int64_t unix_offset_ = 0;  // Unix time less the arena's.

  // A SET is acknowledged before larderd has applied it. Only a GET of a key that may still be in the ring waits.
  std::bitset<4096> queued_keys_;
  bool server_stalled_ = false;
};

}  // namespace larder::cachedb
