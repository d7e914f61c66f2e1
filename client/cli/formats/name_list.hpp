#pragma once

#include <string>
#include <vector>

namespace larder::cli {

// The names in a text file that has one on each line, in wire form, in lower case and without repeats. "-" is standard
// input. Throws, naming the line, at anything else than a name, a comment or a blank line.
[[nodiscard]] std::vector<std::string> read_name_list(const std::string& path);

}  // namespace larder::cli
