// These serve `dump --space` and `purge --space`, which reach the values that programs keep through the library. Each
// throws if `space` is not a valid name.
#pragma once

#include "client/cli/commands/commands.hpp"

namespace larder::cli {

void dump_space(const Context& context, const std::string& space, bool as_json);
// Returns the range of the keys of the space's values.
[[nodiscard]] arena::KeyRange range_of_space(const std::string& space);

}  // namespace larder::cli
