// Finds out what XDP needs to know of a network interface. It takes no privilege, and changes nothing.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "arena/support/daemon/address.hpp"

namespace larder::xdp {

struct Interface {
  // Throws an error with the remedy if there is no such interface, or if XDP could give wrong replies on it.
  [[nodiscard]] static Interface inspect(const std::string& name);

  unsigned index = 0;
  std::array<std::uint8_t, 6> mac{};
  unsigned mtu = 0;
  unsigned queues = 1;
  unsigned receive_slots = 0;  // The driver's own ring has this many for each queue, if it says so.
};

// Returns those of the host's present addresses that other hosts can reach.
[[nodiscard]] std::vector<program::Address> host_addresses();

inline constexpr std::size_t kFrameBytes = 2048;
inline constexpr std::uint32_t kMostFrames = 2048;

// Returns how many frames each queue gets, so that they fit in the limit on locked memory. Raises that limit if it can.
[[nodiscard]] std::uint32_t frames_for_each(unsigned queues) noexcept;

}  // namespace larder::xdp
