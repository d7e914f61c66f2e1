#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace larder::program {

// "512M", "1.5GiB", "2g", "64 MB", "4096". All units are powers of 1024. Throws on anything else.
[[nodiscard]] std::uint64_t parse_size(std::string_view text);

// "1.5 GiB", "512 B"
[[nodiscard]] std::string format_size(std::uint64_t bytes);

// "90", "90s", "5m", "1.5h", "1d", in whole seconds. Throws on anything else.
[[nodiscard]] std::uint32_t parse_seconds(std::string_view text);

}  // namespace larder::program
