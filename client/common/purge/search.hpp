#pragma once

#include <functional>
#include <optional>

#include "arena/scan/segment_scan.hpp"
#include "client/common/purge/name_set.hpp"

namespace larder::purge {

// A further condition that an entry must meet. Several threads may call it at once.
using EntryFilter = std::function<bool(const arena::Arena&, const arena::Entry&, arena::Offset)>;

struct Search {
  const NameSet& names;
  EntryFilter filter;                    // This may be null.
  std::function<void(double)> progress;  // This may be null. It gets the share of a scan that is done.
};

struct SearchReport {
  // This is true if the arena has any of Unbound's entries, whatever their names.
  bool saw_unbound_entries = false;
};

// Visits the cached entries that match, expired ones too, one at a time. An entry may be visited twice.
//
// `endings` is what the server lists; see arena/key_ending.hpp. With it, single names are looked up directly. Anything
// else takes one scan of the arena: a subtree, a cache that holds Unbound's entries, or one with too many endings.
SearchReport find_entries(const arena::Arena& arena, const std::optional<std::vector<std::string>>& endings,
                          const Search& search, const arena::EntryVisitor& visitor);

}  // namespace larder::purge
