#include "arena/support/daemon/units.hpp"

#include <fmt/core.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "arena/support/base/error.hpp"

namespace larder::program {
namespace {

struct Quantity {
  double number;
  std::string unit;  // In lower case.
};

std::optional<Quantity> split_quantity(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  Quantity quantity{};
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), quantity.number, std::chars_format::fixed);
  if (error != std::errc{} || !std::isfinite(quantity.number) || text.starts_with('-')) return std::nullopt;
  for (const unsigned char letter : std::string_view(rest, text.end())) {
    if (letter != ' ') quantity.unit += static_cast<char>(std::tolower(letter));
  }
  return quantity;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  if (const std::optional<Quantity> quantity = split_quantity(text)) {
    double bytes = quantity->number;
    for (const std::string prefix : {"", "k", "m", "g", "t"}) {
      const std::string& unit = quantity->unit;
      const bool binary = !prefix.empty() && (unit == prefix + "i" || unit == prefix + "ib");
      if ((unit == prefix || unit == prefix + "b" || binary) && bytes < 0x1p63)
        return static_cast<std::uint64_t>(bytes);
      bytes *= 1024;
    }
  }
  throw Error(fmt::format("'{}' is not a size; write it like 512M, 1.5GiB or 2g", text));
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto number = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; number >= 1024; ++unit) number /= 1024;
  return fmt::format("{:g} {}", std::round(number * 10) / 10, kUnits[unit]);
}

std::uint32_t parse_seconds(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 7> kUnits = {
      {{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}}};
  if (const std::optional<Quantity> quantity = split_quantity(text)) {
    for (const auto& [unit, scale] : kUnits) {
      const double seconds = quantity->number * scale;
      if (quantity->unit == unit && seconds <= UINT32_MAX && std::abs(seconds - std::round(seconds)) < 1e-6) {
        return static_cast<std::uint32_t>(std::round(seconds));
      }
    }
  }
  throw Error(fmt::format("'{}' is not a time in whole seconds; write it like 90, 5m, 1.5h or 1d", text));
}

}  // namespace larder::program
