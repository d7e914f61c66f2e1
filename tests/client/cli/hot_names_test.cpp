#include "client/cli/inspect/hot_names.hpp"

#include <doctest/doctest.h>

#include "client/cli/text/fields.hpp"
#include "client/lib/dns/key.hpp"
#include "client/lib/dns/name.hpp"
#include "server/host/arena_file.hpp"
#include "server/store/store.hpp"

namespace larder::cli {
namespace {

// This arena starts with 20,000 warm entries, which is more than HotNames watches.
struct WarmArena {
  struct alignas(kCacheLineBytes) Memory {
    std::array<std::uint8_t, arena::kMinArenaBytes> bytes{};
  };

  std::unique_ptr<Memory> memory = std::make_unique<Memory>();
  arena::Arena arena{memory->bytes, arena::make_superblock(arena::Geometry::for_size(sizeof(Memory)), 1, {})};
  std::optional<server::Store> store;
  HotNames names;

  WarmArena() {
    server::format_arena(arena);
    store.emplace(arena, current_time());
    for (int i = 0; i < 20000; ++i) put("warm" + std::to_string(i), 2);
  }

  void put(const std::string& name, arena::Heat heat) {
    constexpr std::array<std::uint8_t, 6> kOneAddress = {1, 11, 192, 0, 2, 1};
    const dns::Key key(dns::Query::about(text_bytes(parse_typed_name(name)), dns::Type::a), {});
    store->put({key.bytes(), kOneAddress, current_time() + 300, heat}, current_time());
  }

  static std::string listed(const std::vector<HotName>& list) {
    std::string text;
    for (const HotName& name : list) text += dns::name_text(text_bytes(name.name));
    return text;
  }
};

TEST_CASE_FIXTURE(WarmArena, "searches that each see a part find the hottest names between them") {
  put("a", 12);
  put("b", 11);
  put("c", 10);
  CHECK_FALSE(names.search(arena, {2000}).is_whole());
  for (Coverage coverage; !coverage.is_whole();) coverage = names.search(arena, {2000});
  CHECK(listed(names.hottest(3)) == "a.b.c.");
}

TEST_CASE_FIXTURE(WarmArena, "a name that has gained heat overtakes one that was found before") {
  put("old", 9);
  names.search(arena, {});
  put("new", 20);
  names.search(arena, {});
  CHECK(listed(names.hottest(2)) == "new.old.");
}

}  // namespace
}  // namespace larder::cli
