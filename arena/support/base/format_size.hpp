#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <string>

namespace larder::program {

// Returns a size as a person reads it, such as "1.5 GiB" or "512 B".
[[nodiscard]] inline std::string format_size(std::uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto number = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; number >= 1024; ++unit) number /= 1024;
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%g %s", std::round(number * 10) / 10, kUnits[unit]);
  return text.data();
}

}  // namespace larder::program
