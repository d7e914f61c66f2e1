#include "arena/support/daemon/units.hpp"

#include <fmt/core.h>

#include <algorithm>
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
  std::string unit;  // The unit is in lower case, without spaces.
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

std::optional<std::uint32_t> as_seconds(std::string_view text) {
  using Unit = std::pair<std::string_view, double>;
  static constexpr std::array<Unit, 7> kUnits = {
      {{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}}};
  double seconds = 0;
  do {
    // Each term is a number and its unit, and ends where the next number starts.
    const std::string_view term =
        text.substr(0, text.find_first_of("0123456789", text.find_first_not_of("0123456789. ")));
    const std::optional<Quantity> quantity = split_quantity(term);
    if (!quantity) return std::nullopt;
    const auto* unit = std::ranges::find(kUnits, std::string_view(quantity->unit), &Unit::first);
    if (unit == kUnits.end()) return std::nullopt;
    seconds += quantity->number * unit->second;
    text.remove_prefix(term.size());
  } while (!text.empty());
  if (seconds > UINT32_MAX || std::abs(seconds - std::round(seconds)) >= 1e-6) return std::nullopt;
  return static_cast<std::uint32_t>(std::round(seconds));
}

std::uint32_t parse_seconds(std::string_view text) {
  if (const std::optional<std::uint32_t> seconds = as_seconds(text)) return *seconds;
  throw Error(fmt::format("'{}' is not a time in whole seconds; write it like 90, 5m, 1.5h or 1d", text));
}

}  // namespace larder::program
