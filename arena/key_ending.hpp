// A key is a path and an ending. The path is a run of components, each after a length byte from 1 to 63, and the ending
// is the rest. In an answer's key, the path is the name, and the ending is the type and the variant.
//
// A cache has few different endings, and the server counts them. So every key with a given path can be looked up
// directly, by trying each ending that is in use.
#pragma once

#include <algorithm>

#include "arena/support/base/bytes.hpp"

namespace larder::arena {

[[nodiscard]] constexpr bool is_component_length(std::uint8_t byte) noexcept { return byte >= 1 && byte <= 63; }

// Returns the key's ending. A key that starts with a zero byte belongs to another key space, which its second byte
// names, and those two bytes count as its ending.
[[nodiscard]] inline Bytes key_ending(Bytes key) noexcept {
  if (!key.empty() && key[0] == 0) return key.first(std::min<std::size_t>(key.size(), 2));
  std::size_t path_bytes = 0;
  while (path_bytes < key.size() && is_component_length(key[path_bytes])) path_bytes += 1U + key[path_bytes];
  return key.subspan(std::min(path_bytes, key.size()));
}

}  // namespace larder::arena
