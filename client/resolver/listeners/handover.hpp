#pragma once

#include <optional>
#include <vector>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/fd.hpp"

namespace larder::resolver {

// Carries open TCP connections from a worker that retires to the one that follows it, so that a reload closes none.
class Handover {
 public:
  struct Parcel {
    Fd connection;
    std::vector<std::uint8_t> unread;  // The start of a message.
  };

  Handover();

  // False if there is no room just now.
  [[nodiscard]] bool send(int connection, Bytes unread) const noexcept;
  [[nodiscard]] std::optional<Parcel> receive() const;

  [[nodiscard]] int sending_end() const noexcept { return sending_.get(); }
  [[nodiscard]] int receiving_end() const noexcept { return receiving_.get(); }

 private:
  Fd sending_;
  Fd receiving_;
};

}  // namespace larder::resolver
