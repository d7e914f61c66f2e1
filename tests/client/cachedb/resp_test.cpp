#include "client/cachedb/resp.hpp"

#include <doctest/doctest.h>

namespace larder::cachedb {
namespace {

using Status = Request::Status;

std::string set_request(std::size_t value_bytes) {
  std::string request = "*2\r\n$3\r\nSET\r\n";
  reply_string(request, std::string(value_bytes, 'x'));
  return request;
}

TEST_CASE("a request is partial until its last byte, and its words may hold any bytes") {
  using std::string_view_literals::operator""sv;
  const auto whole = "*3\r\n$3\r\nSET\r\n$0\r\n\r\n$4\r\n\0\r\n*\r\n"sv;
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK(parse_request(whole.substr(0, size)).status == Status::partial);
  }

  const std::string input = std::string(whole) + "*1\r\n";
  const Request request = parse_request(input);
  REQUIRE(request.status == Status::whole);
  CHECK(request.bytes == whole.size());
  CHECK(request.word_count == 3);
  CHECK(request.words[1].empty());
  CHECK((request.words[2] == "\0\r\n*"sv));
}

TEST_CASE("what can never become a request is refused at once") {
  for (const char* input : {"P", "*\r", "*0\r\n", "*-1", "*01", "*1\n", "*17", "*1\r\n:", "*1\r\n$-", "*1\r\n$67584",
                            "*1\r\n$1\r\nab", "*1\r\n$1\r\na\rb"}) {
    CAPTURE(input);
    CHECK(parse_request(input).status == Status::refused);
  }
}

TEST_CASE("a request may fill the limit, and not pass it") {
  const std::size_t largest = kMaxRequestBytes - (set_request(10000).size() - 10000);
  CHECK(parse_request(set_request(largest)).bytes == kMaxRequestBytes);
  CHECK(parse_request(set_request(largest + 1)).status == Status::refused);
  CHECK(parse_request(set_request(largest + 1).substr(0, kMaxRequestBytes)).status == Status::refused);
}

}  // namespace
}  // namespace larder::cachedb
