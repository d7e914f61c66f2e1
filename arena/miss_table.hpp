// The table of open misses lets the processes of a host agree on which of them asks the upstream for a key.
//
// larderd makes the table, as a sealed memfd, and hands it to each client that attaches. It never reads it. Any client
// may write anything to it, so it holds no answers and nothing in it is trusted: the worst that it can cause is a wait
// of kLongestWait, or a query that was not needed. client/lib/cache/open_misses.hpp has the protocol.
#pragma once

#include <array>
#include <atomic>

#include "arena/support/base/bytes.hpp"

namespace larder::arena {

struct MissTable {
  static constexpr std::size_t kSets = 512;
  static constexpr std::size_t kWays = 8;
  static constexpr std::size_t kKeyWords = 48;
  static constexpr std::size_t kRefreshMarks = 16384;

  using Word = std::atomic<std::uint64_t>;

  // A key's hash chooses a set, which is one cache line, and the key may take any slot in it.
  alignas(kCacheLineBytes) std::array<Word, kSets * kWays> states;
  // Each key is its size and then its bytes, padded with zeroes to a whole word.
  std::array<std::array<Word, kKeyWords>, kSets * kWays> keys;
  // Each mark is a hash that stands for one refresh of one answer.
  std::array<std::atomic<std::uint32_t>, kRefreshMarks> refresh_marks;
};
static_assert(std::is_standard_layout_v<MissTable> && sizeof(MissTable) == 1632 * kKiB);

}  // namespace larder::arena
