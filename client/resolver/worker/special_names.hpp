// The special-use names that a resolver answers itself, because no server on the Internet should see them.
#pragma once

#include "client/lib/dns/name.hpp"
#include "client/resolver/local/local_reply.hpp"
#include "client/resolver/sources/routes.hpp"

namespace larder::resolver {

// Returns false for nearly every other name, from the length and the first letter of its last label.
[[nodiscard]] inline bool may_be_special(const dns::Query& query) noexcept {
  if (query.label_count == 0) return false;
  const std::uint8_t* const top = &query.question[query.label_starts[query.label_count - 1]];
  constexpr std::array<std::uint8_t, 10> kInitialByLength = {0, 0, 0, 0, 'a', 'o', 0, 'i', 0, 'l'};
  return top[0] < kInitialByLength.size() && kInitialByLength[top[0]] == (top[1] | 0x20);
}

// Returns nothing if the query is for an upstream.
[[nodiscard]] std::optional<LocalAnswer> find_special(const dns::Query& query, const Routes& routes) noexcept;

}  // namespace larder::resolver
