#pragma once

#include "client/resolver/config/config.hpp"

namespace larder::resolver {

// Returns the file's settings in order. Every value becomes text, so that files and flags share one set of checks. Keys
// are put in lower case with underscores, and `key` under `[table]` becomes "table.key". Errors name the line.
[[nodiscard]] std::vector<Assignment> read_toml_file(const std::string& path);

}  // namespace larder::resolver
