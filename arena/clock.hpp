// This is the clock by which entries expire. All processes on a host read the same time from it.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>

namespace larder {

using Seconds = std::uint32_t;

// A Time is whole seconds on the arena's clock, which is the host's CLOCK_BOOTTIME plus kBootTime. The clock counts
// suspended time, never goes back, and reads the same in every container.
using Time = std::uint32_t;

// The clock starts above zero, so that an entry restored from a snapshot can have been stored before this boot.
inline constexpr Time kBootTime = 1U << 24;
// An entry has 30 bits for a time, which is 33 years of uptime.
inline constexpr Time kLastTime = (1U << 30) - 1;

using BootId = std::array<std::uint8_t, 16>;

// Only the first call makes system calls, provided that the kernel's clock source works through the vDSO.
[[nodiscard]] Time current_time() noexcept;
// Returns the time since the host booted, which likewise reads the same in every container.
[[nodiscard]] std::chrono::milliseconds current_milliseconds() noexcept;

// Returns the Time at such a reading.
[[nodiscard]] constexpr Time time_at(std::chrono::milliseconds since_boot) noexcept {
  return kBootTime + static_cast<Time>(since_boot / std::chrono::seconds(1));
}

inline constexpr BootId kUnknownBoot{};

// Returns the kernel's boot id. Returns kUnknownBoot without /proc, and where LXC or systemd-nspawn has made up an id
// for a container.
[[nodiscard]] BootId current_boot_id() noexcept;

// Holds one instant on both the arena's clock and the wall clock, so that times can be carried to another boot or host.
struct Instant {
  Time time;
  std::int64_t unix_seconds;

  [[nodiscard]] static Instant now() noexcept;
};

}  // namespace larder
