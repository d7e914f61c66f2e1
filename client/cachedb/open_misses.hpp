#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "arena/format.hpp"

namespace larder::cachedb {

// One connection, which is one of Unbound's threads.
using ClientId = std::uint64_t;

// The GETs that missed and whose SETs have yet to come. The Redis protocol has no place for a ticket, so this holds
// each one's epoch, and an answer that was in flight during a purge cannot undo it.
class OpenMisses {
 public:
  // Some misses are never followed by a SET. Each is remembered until at least half this many more have come.
  static constexpr std::size_t kCapacity = 65536;

  // While a client has several misses of one key open, all have the first one's epoch: their SETs may come in any
  // order.
  void open(std::uint64_t fingerprint, ClientId client, arena::Epoch epoch, Time now);
  // Forgets a miss and returns its epoch: the client's own, or else another's, since it may have reconnected.
  [[nodiscard]] std::optional<arena::Epoch> close(std::uint64_t fingerprint, ClientId client);

 private:
  struct Miss {
    arena::Epoch epoch;
    Time opened_at;
    std::uint32_t count;
    std::uint64_t serial;
  };

  std::map<std::pair<std::uint64_t, ClientId>, Miss> misses_;
  std::uint64_t opened_ = 0;
};

}  // namespace larder::cachedb
