#include "arena/mapping.hpp"

#include <doctest/doctest.h>

#include "arena/error.hpp"
#include "tests/support/larderd.hpp"

namespace larder::arena {
namespace {

TEST_CASE("an arena with another boot's id is refused by readers, and replaced by the server" *
          doctest::skip(current_boot_id() == kUnknownBoot)) {
  test::Larderd server;
  server.kill();
  const Mapping old_file(server.directory().arena(), Access::read_write);
  auto identity = load_unaligned<Identity>(old_file.memory().data());
  identity.boot_id[0] ^= 1;
  identity.checksum = identity.expected_checksum();
  store_unaligned(old_file.memory().data(), identity);

  CHECK_THROWS_WITH_AS((void)MappedArena::open(server.directory()), doctest::Contains("before the last boot"), Error);
  server.start();
  CHECK(!old_file.is_at(server.directory().arena()));
  CHECK(MappedArena::open(server.directory()).arena.identity().boot_id == current_boot_id());
}

}  // namespace
}  // namespace larder::arena
