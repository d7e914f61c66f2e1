#include "arena/clock.hpp"

#include <linux/magic.h>
#include <sys/statfs.h>

#include <charconv>
#include <ctime>
#include <fstream>
#include <string>

namespace larder {
namespace {

// Returns what this process's time namespace adds to the host's CLOCK_BOOTTIME.
timespec namespace_offset() noexcept {
  std::ifstream file("/proc/self/timens_offsets");
  std::string clock;
  timespec offset{};
  while (file >> clock >> offset.tv_sec >> offset.tv_nsec) {
    if (clock == "boottime" || clock == std::to_string(CLOCK_BOOTTIME)) return offset;
  }
  return {};
}

[[gnu::always_inline]] inline timespec since_boot() noexcept {
  static const timespec offset = namespace_offset();
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  const int borrow = now.tv_nsec < offset.tv_nsec ? 1 : 0;
  return {now.tv_sec - offset.tv_sec - borrow, now.tv_nsec - offset.tv_nsec + borrow * 1'000'000'000};
}

}  // namespace

Time current_time() noexcept { return kBootTime + static_cast<Time>(since_boot().tv_sec); }

std::chrono::milliseconds current_milliseconds() noexcept {
  const timespec now = since_boot();
  return std::chrono::milliseconds(now.tv_sec * 1000 + now.tv_nsec / 1'000'000);
}

BootId current_boot_id() noexcept {
  constexpr const char* kPath = "/proc/sys/kernel/random/boot_id";
  struct statfs filesystem = {};
  if (statfs(kPath, &filesystem) != 0 || filesystem.f_type != PROC_SUPER_MAGIC) return kUnknownBoot;
  std::string text;
  std::ifstream(kPath) >> text;
  std::erase(text, '-');
  BootId id{};
  if (text.size() != 2 * id.size()) return kUnknownBoot;
  for (std::size_t i = 0; i < id.size(); ++i) std::from_chars(&text[2 * i], &text[2 * i + 2], id[i], 16);
  return id;
}

Instant Instant::now() noexcept {
  timespec wall{};
  clock_gettime(CLOCK_REALTIME, &wall);
  return {current_time(), wall.tv_sec};
}

}  // namespace larder
