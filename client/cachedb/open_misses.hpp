#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "arena/format.hpp"

namespace larder::cachedb {

// Identifies a connection. Each of Unbound's threads has one.
using ClientId = std::uint64_t;

// Remembers the purge epoch at each GET that missed, until its SET arrives. Storing the answer with that epoch keeps a
// response that was in flight during a purge from undoing it. The Redis protocol cannot carry the epoch itself.
class OpenMisses {
 public:
  // Some misses are never followed by a SET. Each is remembered until at least half this many more have come.
  static constexpr std::size_t kCapacity = 65536;

  // Records a miss. While a client has several misses of one key open, all keep the first one's epoch, because their
  // SETs may come in any order.
  void open(std::uint64_t fingerprint, ClientId client, arena::Epoch epoch, Time now);
  // Forgets a miss and returns its epoch. If this client has none for the key, another client's is used, because the
  // client may have reconnected.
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
