// A CacheAdapter puts larder or a baseline behind one interface, so that one loop can time them all. Each takes a
// query's bytes to a finished reply, or a response's bytes to a stored entry, and reads the clock once for each call.
#pragma once

#include <memory>
#include <string>

#include "arena/support/base/bytes.hpp"
#include "larder/larder.h"

namespace larder::bench {

inline constexpr std::size_t kBatchSize = 32;

class CacheAdapter {
 public:
  virtual ~CacheAdapter() = default;

  // Sets the lookup's status and, after a hit, its reply.
  virtual void answer(larder_lookup& lookup) = 0;
  // Answers by the fastest means that the cache has. Requires at most kBatchSize lookups.
  virtual void answer_batch(std::span<larder_lookup> lookups) = 0;

  // Stores the response. The cache may apply it later, but never drops it.
  virtual void store(Bytes response) = 0;
  // Returns once all that was stored can be looked up.
  virtual void flush() {}

  // Returns the bytes of the slots that an in-process hash table could still fill before it has to grow.
  [[nodiscard]] virtual std::size_t spare_table_bytes() const { return 0; }
};

// Uses larder through the C API. Requires a running larderd.
[[nodiscard]] std::unique_ptr<CacheAdapter> open_larder(const std::string& directory);
// Makes one of Cloudflare's layouts, 0 to 5. Past `capacity` entries, each insert evicts one.
[[nodiscard]] std::unique_ptr<CacheAdapter> make_layout(int step, std::size_t capacity);
// These three store each answer in the packed form of layout 5.
[[nodiscard]] std::unique_ptr<CacheAdapter> open_lmdb(const std::string& file, std::size_t capacity);
[[nodiscard]] std::unique_ptr<CacheAdapter> connect_redis(const std::string& socket);
[[nodiscard]] std::unique_ptr<CacheAdapter> connect_memcached(const std::string& socket);

}  // namespace larder::bench
