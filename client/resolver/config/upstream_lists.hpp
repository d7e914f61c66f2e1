#pragma once

#include "client/resolver/config/config.hpp"

namespace larder::resolver {

// Reads the resolv.conf files, and works out each zone's endpoints and their order from its entries. `previous` is null
// at start. Otherwise it supplies each file's last good servers, and the faults that it had are not logged again.
void fill_upstream_lists(Config& config, const Config* previous);

// Returns whether each zone has the same endpoints in both, to be asked in the same way.
[[nodiscard]] bool have_same_upstreams(const Config& a, const Config& b);

}  // namespace larder::resolver
