#pragma once

#include <algorithm>

#include "arena/clock.hpp"

namespace larder::server {

// Works out the stale window that the arena publishes: the longest that an attached client asks for.
//
// A window is lowered only after nobody has asked for it for kHoldSeconds. So it outlasts a restart of the client that
// wants it, or of the server, and no writer drops a stale copy meanwhile.
class StaleWindow {
 public:
  static constexpr Seconds kHoldSeconds = 30;
  static constexpr Seconds kLongest = 30 * 24 * 3600;

  // `published` is what the last server left in the arena.
  StaleWindow(Seconds published, Time now) noexcept : seconds_(std::min(published, kLongest)), asked_at_(now) {}

  // Returns the window to publish, given the longest that a client asks for now.
  [[nodiscard]] Seconds update(Seconds longest_asked, Time now) noexcept {
    if (longest_asked >= seconds_ || now - asked_at_ >= kHoldSeconds) {
      seconds_ = std::min(longest_asked, kLongest);
      asked_at_ = now;
    }
    return seconds_;
  }

 private:
  Seconds seconds_;
  Time asked_at_;
};

}  // namespace larder::server
