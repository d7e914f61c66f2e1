#include <doctest/doctest.h>

#include <algorithm>

#include "arena/support/base/error.hpp"
#include "arena/support/base/random.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/record_data.hpp"

namespace larder::cli {
namespace {

std::string reprinted(dns::Type type, std::string_view text) {
  return record_data_text(type, text_bytes(parse_record_data(type, words_of(text), parse_typed_name("example"))));
}

TEST_CASE("any bytes of any type print as ASCII that parses back to them") {
  FastRandom random(1);
  for (std::uint16_t number = 1; number <= 260; ++number) {
    for (int round = 0; round < 40; ++round) {
      // Small values make lengths that fit, and so reach past each type's first field.
      std::string data(random.next() % 24, '\0');
      for (char& byte : data) byte = static_cast<char>(random.next() % (random.next() % 2 == 0 ? 4 : 256));
      const std::string text = record_data_text(dns::Type{number}, text_bytes(data));
      INFO(number, " ", text);
      REQUIRE(std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; }));
      REQUIRE(hex_text(text_bytes(parse_record_data(dns::Type{number}, words_of(text), kRoot))) ==
              hex_text(text_bytes(data)));
    }
  }
}

TEST_CASE("ordinary data prints in its type's own form, with relative names completed") {
  CHECK(reprinted(dns::Type::mx, "10 mail") == "10 mail.example.");
  CHECK(reprinted(dns::Type::srv, "0 5 443 @") == "0 5 443 example.");
  CHECK(reprinted(dns::Type::cname, "a\\.") == "a\\..example.");
  CHECK(reprinted(dns::Type::https, "1 . alpn=\"h2,h3\"") == "1 . alpn=h2,h3");
  CHECK(reprinted(parse_type("caa"), "0 issue \"ca.example; a=b\"") == "0 issue \"ca.example; a=b\"");
  CHECK(reprinted(dns::Type::a, "\\# 4 C000 0201") == "192.0.2.1");
  CHECK(reprinted(dns::Type{999}, "\\# 0") == "\\# 0");
}

TEST_CASE("data that would be misread is refused") {
  for (const char* text : {"65536 mail", "-1 mail", "10", "10 mail extra", "\\# 2 00", "\\# 1 zz", "\\#"}) {
    INFO(text);
    CHECK_THROWS_AS(reprinted(dns::Type::mx, text), Error);
  }
  CHECK_THROWS_AS(reprinted(dns::Type::txt, std::string(256, 'x')), Error);
  CHECK_THROWS_AS(reprinted(dns::Type::txt, "\\256"), Error);
}

TEST_CASE("a time may have any offset, and must have one") {
  for (const char* text : {"2026-01-31T12:00:00Z", "2026-01-31 17:30:00+05:30", "2026-01-31t07:00:00-0500"}) {
    CHECK(time_text(parse_time(text)) == "2026-01-31T12:00:00Z");
  }
  CHECK_THROWS_AS((void)parse_time("2026-01-31T12:00:00"), Error);
}

TEST_CASE("a TTL may have units, and may not overflow") {
  CHECK(parse_ttl("0") == 0);
  CHECK(parse_ttl("1W2d3h4m5") == 788645);
  CHECK(parse_ttl("4294967295") == 4294967295);
  for (const char* text : {"", "h", "1hh", "1.5h", "4294967296", "7102w", "99999999999999999999"}) {
    CHECK_THROWS_AS((void)parse_ttl(text), Error);
  }
}

}  // namespace
}  // namespace larder::cli
