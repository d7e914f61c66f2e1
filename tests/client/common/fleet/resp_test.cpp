#include "client/common/valkey/resp.hpp"

#include <doctest/doctest.h>

#include "arena/support/base/error.hpp"

namespace larder::valkey {
namespace {

std::vector<Reply> read_nested(std::size_t depth) {
  std::string wire;
  for (std::size_t i = 0; i < depth; ++i) wire += "*1\r\n";
  return ReplyReader().feed(text_bytes(wire + ":7\r\n"));
}

TEST_CASE("lists may nest as deep as Valkey's replies do, and no deeper than the stack bears") {
  CHECK(read_nested(4).at(0)[0][0][0][0].number == 7);
  CHECK_THROWS_AS(read_nested(7), Error);
  CHECK_THROWS_AS(read_nested(200'000), Error);
}

}  // namespace
}  // namespace larder::valkey
