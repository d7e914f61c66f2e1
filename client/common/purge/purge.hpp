#pragma once

#include <chrono>

#include "arena/cache_dir.hpp"
#include "client/common/purge/search.hpp"

namespace larder::purge {

// Removes the matching entries from this host's cache for good: neither an answer in flight nor larderd's snapshot
// brings them back. Returns how many answers went. larderd logs `description`. It waits up to `connect_timeout` for
// larderd, and throws if that is away or refuses.
std::uint64_t purge_entries(const arena::CacheDir& directory, const Search& search, std::string_view description,
                            std::chrono::milliseconds connect_timeout = std::chrono::seconds(2));

// Returns how many answers purge_entries() would remove. It needs no server. `visitor` may be null, and may see an
// answer twice.
using AnswerVisitor = std::function<void(const arena::Arena&, const arena::Entry&, arena::Offset)>;
[[nodiscard]] std::uint64_t count_answers(const arena::CacheDir& directory, const Search& search,
                                          const AnswerVisitor& visitor = nullptr);

// Returns the key endings that are in use, if a server answers at once and knows them all.
[[nodiscard]] std::optional<std::vector<std::string>> key_endings_if_known(const arena::CacheDir& directory);

}  // namespace larder::purge
