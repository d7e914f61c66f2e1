// A URL, an address or a wildcard can also be read as a name, which would purge nothing and succeed. So `purge` takes
// it as a name only if the cache has that name. Otherwise these functions throw, with the likely remedy.
#pragma once

#include <span>

#include "client/cli/commands/commands.hpp"

namespace larder::cli {

void refuse_mistaken_names(const Context& context, const PurgeOptions& options);
void refuse_mistaken_list(const Context& context, std::span<const purge::Target> targets);

}  // namespace larder::cli
