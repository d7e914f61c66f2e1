#pragma once

#include <chrono>
#include <vector>

#include "arena/control.hpp"

namespace larder::cache {

// Blocking requests to the server. Each throws, with the cause and the remedy, if it is refused or the server goes.
class Admin {
 public:
  // Waits up to `patience` for a server that is starting, and as long again for it to answer, so a stopped server is an
  // error and not a hang. The requests below then take as long as the server needs.
  explicit Admin(const arena::Directory& directory, std::chrono::milliseconds patience = std::chrono::seconds(2));

  // Also brings the counters in the arena's header up to date.
  [[nodiscard]] std::vector<arena::ClientStatus> clients();

  // Returns how many entries went. Neither an insert in flight nor the server's snapshot brings them back.
  std::uint64_t purge(const arena::KeyRange& range);

  // For a purge by any other rule: fence() a range that covers it, walk the arena, erase each key through a Handle and
  // flush that, then checkpoint().
  void fence(const arena::KeyRange& range);
  void checkpoint();

  // Returns how many entries the new arena holds.
  std::uint64_t resize(std::uint64_t bytes);

 private:
  arena::Reply ask(const arena::Request& request, std::chrono::milliseconds timeout);

  arena::Directory directory_;
  std::chrono::milliseconds patience_;
  Fd socket_;
};

}  // namespace larder::cache
