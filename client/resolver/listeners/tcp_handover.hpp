#pragma once

#include <optional>
#include <vector>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/fd.hpp"

namespace larder::resolver {

// Passes open TCP connections from a retiring worker to any other, so that a reload or a takeover closes none.
// Only the descriptor and the unread bytes are passed, so a connection with other state, such as TLS, cannot be.
class TcpHandover {
 public:
  struct Passed {
    Fd connection;
    // These bytes were read from the connection, and are not yet a whole message.
    std::vector<std::uint8_t> unread;
  };

  // Uses the two ends of an earlier resolver's handover, or makes new ones unless it gets both.
  TcpHandover(Fd sending, Fd receiving);

  // Returns false if the queue is full.
  [[nodiscard]] bool send(int connection, Bytes unread) const noexcept;
  [[nodiscard]] std::optional<Passed> receive() const;

  [[nodiscard]] int sending_end() const noexcept { return sending_.get(); }
  [[nodiscard]] int receiving_end() const noexcept { return receiving_.get(); }

 private:
  Fd sending_;
  Fd receiving_;
};

}  // namespace larder::resolver
