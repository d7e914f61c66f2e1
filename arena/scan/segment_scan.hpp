#pragma once

#include <functional>

#include "arena/lookup.hpp"

namespace larder::arena {

using EntryVisitor = std::function<void(const Entry&, Offset)>;

// Reads the segments of a live arena from start to end, which is several times faster than following the index.
//
// The visitor sees every entry that stays cached for the whole scan. It may miss a key that is stored or replaced
// during the scan. It may see an entry twice, and it also sees entries that were replaced or erased, so only find()
// tells whether a key is cached. Several threads call it at once.
// `progress` may be null. It is called on the caller's thread, with a share from 0 to 1.
void scan_segments(const Arena& arena, const EntryVisitor& visitor, const std::function<void(double)>& progress = {});

}  // namespace larder::arena
