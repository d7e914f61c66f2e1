// What the commands need of the server.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arena/control.hpp"
#include "client/common/admin/admin.hpp"
#include "client/lib/cache/handle.hpp"

namespace larder::cli {

struct ServerStatus {
  arena::Announcement announcement;
  std::vector<arena::AnnouncedClient> clients;
};

// Also brings the arena's counters up to date. Returns nothing, and soon, if no server answers.
[[nodiscard]] std::optional<ServerStatus> poll_server(const arena::CacheDir& directory);

// Paces a stream of inserts or erases through a handle, so that none is dropped. Each step throws if the server has
// made no progress for a long time; one that restarts meanwhile does no harm.
class BulkWriter {
 public:
  explicit BulkWriter(cache::Handle& handle);

  void wait_for_room();
  // Waits until all is applied.
  void finish();

  // How many entries the arena has evicted since this began, on anyone's behalf.
  [[nodiscard]] std::uint64_t evictions();

 private:
  [[noreturn]] void give_up() const;

  cache::Handle& handle_;
  std::uint64_t evictions_before_ = 0;
};

// One line in the log, with the remedy, unless there were none.
void warn_of_evictions(std::uint64_t evictions);

}  // namespace larder::cli
