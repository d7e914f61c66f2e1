#pragma once

#include <cstdint>
#include <string>

namespace larder::arena {

// Returns the error message for a file that is whole, but has a format version that this program does not read.
[[nodiscard]] inline std::string other_format(const std::string& path, const std::string& kind, std::uint32_t found,
                                              std::uint32_t ours) {
  const bool is_newer = found > ours;
  return "'" + path + "' is " + kind + " of format " + std::to_string(found) + (is_newer ? ", newer" : ", older") +
         " than this program's " + std::to_string(ours) +
         (is_newer ? "; upgrade larder" : "; use the version of larder that wrote it");
}

}  // namespace larder::arena
