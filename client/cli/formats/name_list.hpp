#pragma once

#include <string>
#include <vector>

namespace larder::cli {

// Reads the list of `purge --from`, which has one name on each line. Returns the names in wire form, in lower case and
// without repeats. The path "-" means standard input. Throws, naming the line, if a line is not a name, a comment or
// blank.
[[nodiscard]] std::vector<std::string> read_name_list(const std::string& path);

}  // namespace larder::cli
