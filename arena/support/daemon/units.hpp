// Parses the sizes and durations that people type in flags and settings.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "arena/support/base/format_size.hpp"

namespace larder::program {

// Parses a size such as "512M", "1.5GiB", "64 MB" or "4096". All units are powers of 1024. Throws on anything else.
[[nodiscard]] std::uint64_t parse_size(std::string_view text);

// Parses a duration such as "90", "90s", "5 min", "1.5h" or "1h30m". Returns nothing unless it is a whole number of
// seconds that fits in 32 bits.
[[nodiscard]] std::optional<std::uint32_t> as_seconds(std::string_view text);

// Does the same, but throws an Error that quotes the text.
[[nodiscard]] std::uint32_t parse_seconds(std::string_view text);

}  // namespace larder::program
