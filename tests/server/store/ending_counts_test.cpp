#include "server/store/ending_counts.hpp"

#include <doctest/doctest.h>

#include <set>

#include "tests/support/memory_arena.hpp"

namespace larder::server {
namespace {

using Endings = std::set<std::string>;

Endings listed(const EndingCounts& counts) {
  const std::string list = counts.list();
  const std::vector<std::string_view> endings = *arena::parse_list(list);
  return {endings.begin(), endings.end()};
}

TEST_CASE("an ending is listed for as long as a key has it, through replacement, eviction and recovery") {
  test::MemoryArena cache({96 * kKiB, 12});
  for (const char* key : {"\3comX", "\3com\3wwwX", "\3netYtag", "\3netYtag"}) REQUIRE(cache.put(key, "value"));
  REQUIRE(cache.put(std::string("\0\1hash", 6), "value"));
  const Endings all{"X", "Ytag", std::string("\0\1", 2)};
  CHECK(listed(cache.store().endings()) == all);
  cache.restart(test::kStart);
  CHECK(listed(cache.store().endings()) == all);

  cache.store().erase(text_bytes("\3comX"), cache.arena().hash(text_bytes("\3comX")));
  CHECK(listed(cache.store().endings()) == all);
  for (unsigned i = 0; i < 5000; ++i) cache.put('\5' + std::to_string(10000 + i) + 'Z', std::string(50, 'v'));
  CHECK(listed(cache.store().endings()) == Endings{"Z"});
  CHECK(cache.store().endings().unlisted_keys() == 0);
}

TEST_CASE("while an ending in use is missing from the list, some key counts as unlisted") {
  const auto key = [](char name, std::size_t ending) { return std::string{'\1', name, 'X'} + std::to_string(ending); };
  constexpr std::size_t kExtra = EndingCounts::kMaxLongEndings;
  EndingCounts counts;
  for (std::size_t i = 0; i <= kExtra; ++i) counts.add(text_bytes(key('a', i)));
  CHECK(counts.unlisted_keys() == 1);

  // The ending finds room for a second key, and loses it again when the first key goes.
  counts.remove(text_bytes(key('a', 0)));
  counts.add(text_bytes(key('b', kExtra)));
  counts.remove(text_bytes(key('a', kExtra)));
  CHECK_FALSE(listed(counts).contains('X' + std::to_string(kExtra)));
  CHECK(counts.unlisted_keys() == 1);

  counts.remove(text_bytes(key('b', kExtra)));
  CHECK(counts.unlisted_keys() == 0);
}

}  // namespace
}  // namespace larder::server
