// Helps the commands talk to larderd: asking for its status, and sending it many inserts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arena/control.hpp"
#include "client/lib/cache/admin.hpp"
#include "client/lib/cache/handle.hpp"

namespace larder::cli {

struct ServerStatus {
  arena::Announcement announcement;
  std::vector<arena::AnnouncedClient> clients;
};

// Asks larderd for its version and clients, which also makes it update the arena's counters. Returns nothing after a
// short timeout if it does not answer.
[[nodiscard]] std::optional<ServerStatus> poll_server(const arena::CacheDir& directory);

// Paces a stream of inserts or erases, so that the handle's ring never overflows. Each step throws if larderd has made
// no progress for a long time. A restart of larderd meanwhile does no harm.
class BulkWriter {
 public:
  explicit BulkWriter(cache::Handle& handle);

  void wait_for_room();
  // Waits until larderd has applied everything that was sent.
  void finish();

  // Returns how many entries the arena has evicted since construction, whichever client caused it.
  [[nodiscard]] std::uint64_t evictions();

 private:
  [[noreturn]] void give_up() const;

  cache::Handle& handle_;
  std::uint64_t evictions_before_ = 0;
};

// Logs a warning with its remedy, unless `evictions` is 0.
void warn_of_evictions(std::uint64_t evictions);

}  // namespace larder::cli
