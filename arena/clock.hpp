#pragma once

#include <array>
#include <cstdint>

namespace larder {

using Seconds = std::uint32_t;

// Whole seconds on the arena's clock: the host's CLOCK_BOOTTIME plus kBootTime. It counts suspended time, never goes
// back, and reads the same in every container.
using Time = std::uint32_t;

// Leaves room for answers that were stored before this boot and came back from a snapshot.
inline constexpr Time kBootTime = 1U << 24;
// An entry has 30 bits for a time, which is 33 years of uptime.
inline constexpr Time kLastTime = (1U << 30) - 1;

using BootId = std::array<std::uint8_t, 16>;

// Makes no system call after the first, where the kernel's clock source works through the vDSO.
[[nodiscard]] Time current_time() noexcept;

inline constexpr BootId kUnknownBoot{};

// The kernel's own, or else unknown: without /proc, and where LXC or systemd-nspawn has made one up for a container.
[[nodiscard]] BootId current_boot_id() noexcept;

// One instant on the arena's clock and the wall clock, to carry times to another boot or host.
struct Instant {
  Time time;
  std::int64_t unix_seconds;

  [[nodiscard]] static Instant now() noexcept;
};

}  // namespace larder
