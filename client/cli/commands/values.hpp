// These serve `dump --space` and `purge --space`, which reach the values that programs keep through the library. Each
// throws if `space` is not a valid name.
#pragma once

#include "client/cli/commands/commands.hpp"

namespace larder::cli {

void dump_space(const Context& context, const std::string& space, bool as_json);
// Returns how many values went, or would go.
std::uint64_t purge_space(const arena::CacheDir& directory, const std::string& space, bool dry_run);

}  // namespace larder::cli
