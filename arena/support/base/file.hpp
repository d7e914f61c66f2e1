// Reads a whole file into memory. For text that a person wrote, use text_file.hpp instead.
#pragma once

#include <string>

namespace larder {

// Returns the bytes of a file or a pipe. A named pipe that has no writer reads as empty, so that it cannot hang a
// daemon. Throws an Error that names the path if the file cannot be read or is larger than `max_bytes`.
[[nodiscard]] std::string read_file(const std::string& path, std::size_t max_bytes);

}  // namespace larder
