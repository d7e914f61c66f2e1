// The caches that are measured without sockets between the client and the resolver. Each does the same work: it takes a
// query's bytes to a finished reply, or a response's bytes to a stored entry, and reads the clock once for each call.
#pragma once

#include <memory>
#include <string>

#include "arena/support/base/bytes.hpp"
#include "larder/larder.h"

namespace larder::bench {

inline constexpr std::size_t kBatchSize = 32;

class Contender {
 public:
  virtual ~Contender() = default;

  // Sets the status and, after a hit, the reply.
  virtual void answer(larder_lookup& lookup) = 0;
  // At most kBatchSize, by the fastest means that the contender has.
  virtual void answer_batch(std::span<larder_lookup> lookups) = 0;

  // It may be applied later, but it is never dropped.
  virtual void store(Bytes response) = 0;
  // Returns once all that was stored can be looked up.
  virtual void flush() {}

  // Of a hash table in this process: the bytes of the slots that could be filled before it has to grow.
  [[nodiscard]] virtual std::size_t spare_table_bytes() const { return 0; }
};

// Through the C API, against a running larderd.
[[nodiscard]] std::unique_ptr<Contender> open_larder(const std::string& directory);
// One of Cloudflare's layouts, 0 to 5. Past `capacity` entries, each insert evicts one.
[[nodiscard]] std::unique_ptr<Contender> make_layout(int step, std::size_t capacity);
// These three hold step 5's bytes.
[[nodiscard]] std::unique_ptr<Contender> open_lmdb(const std::string& file, std::size_t capacity);
[[nodiscard]] std::unique_ptr<Contender> connect_redis(const std::string& socket);
[[nodiscard]] std::unique_ptr<Contender> connect_memcached(const std::string& socket);

}  // namespace larder::bench
