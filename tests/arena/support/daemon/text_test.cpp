#include <doctest/doctest.h>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/address.hpp"
#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/metrics_text.hpp"
#include "arena/support/daemon/units.hpp"

namespace larder::program {
namespace {

TEST_CASE("sizes and times are read as people type them") {
  for (const char* text : {"1536M", "1536m", "1.5G", "1.5GiB", "1.5 gb", "1.5Gi", "1610612736", "1572864k"}) {
    CHECK(parse_size(text) == 1536 * kMiB);
  }
  for (const char* text : {"", "M", "-1G", "1,5G", "1e9", "1X", "nan", "inf", "1GG", "99999999999T"}) {
    CHECK_THROWS_AS((void)parse_size(text), Error);
  }
  CHECK(format_size(1536 * kMiB) == "1.5 GiB");
  CHECK(format_size(512) == "512 B");
  for (const char* text : {"5400", "5400s", "90m", "90 min", "1.5H"}) CHECK(parse_seconds(text) == 5400);
  for (const char* text : {"", "-1", "0.5", "10ms", "99999999999"}) CHECK_THROWS_AS((void)parse_seconds(text), Error);
}

TEST_CASE("addresses are read without a name lookup") {
  CHECK(Address::parse("127.0.0.1:5353").text() == "127.0.0.1:5353");
  CHECK(Address::parse("localhost:80").text() == "127.0.0.1:80");
  CHECK(Address::parse(":9153").text() == "0.0.0.0:9153");
  CHECK(Address::parse("[::1]:5353").text() == "[::1]:5353");
  CHECK(Address::parse("::1", 53).text() == "[::1]:53");
  CHECK(Address::parse("[::1]", 53).text() == "[::1]:53");
  for (const char* text :
       {"127.0.0.1", "127.0.0.1:", "127.0.0.1:0", "127.0.0.1:65536", "127.1:53", "53", "example.com:53", "[::1"}) {
    CHECK_THROWS_AS((void)Address::parse(text), Error);
  }
}

TEST_CASE("foreign text stays text in logs and metric labels") {
  CHECK(printable("b\xc3\xbc"
                  "cher") ==
        "b\xc3\xbc"
        "cher");
  CHECK(printable("a\n\x1b[2J\xff\xc2\x9b\xed\xa0\x80\xc3") == R"(a\010\027[2J\255\194\155\237\160\128\195)");
  MetricsText page;
  page.family("m", "gauge", "Help.").sample(12345678901, {{"a", "x\"\n\\"}, {"b", ""}});
  CHECK(page.text() == "# HELP m Help.\n# TYPE m gauge\nm{a=\"x\\\"\\\\010\\\\\",b=\"\"} 12345678901\n");
}

}  // namespace
}  // namespace larder::program
