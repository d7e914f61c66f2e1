#pragma once

#include "client/resolver/config/config.hpp"

namespace larder::resolver {

// The file's settings in order, with every value as text, so that files and flags share one set of checks. Keys come
// in lower case with underscores; `key` under `[table]` is "table.key". Throws, with the line.
[[nodiscard]] std::vector<Assignment> read_toml_file(const std::string& path);

}  // namespace larder::resolver
