#pragma once

#include <optional>
#include <vector>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/fd.hpp"

namespace larder::resolver {

// Passes open TCP connections from a retiring worker to its replacement, so that a reload closes none.
// Only the descriptor and the unread bytes are passed, so a connection with other state, such as TLS, cannot be.
class TcpHandover {
 public:
  struct Passed {
    Fd connection;
    // These bytes were read from the connection, and are not yet a whole message.
    std::vector<std::uint8_t> unread;
  };

  TcpHandover();

  // Returns false if the queue to the other worker is full.
  [[nodiscard]] bool send(int connection, Bytes unread) const noexcept;
  [[nodiscard]] std::optional<Passed> receive() const;

  [[nodiscard]] int sending_end() const noexcept { return sending_.get(); }
  [[nodiscard]] int receiving_end() const noexcept { return receiving_.get(); }

 private:
  Fd sending_;
  Fd receiving_;
};

}  // namespace larder::resolver
