#include <doctest/doctest.h>

#include "arena/support/daemon/units.hpp"
#include "client/common/text/cidr.hpp"
#include "client/common/text/json_escape.hpp"
#include "client/common/text/mnemonics.hpp"

namespace larder::text {
namespace {

TEST_CASE("a network loses its host bits, and a bare address is a network of one") {
  CHECK(parse_cidr("192.0.2.77/24") == dns::Subnet{dns::Subnet::Family::ipv4, 24, {192, 0, 2}});
  CHECK(parse_cidr("fe80::%eth0") == dns::Subnet{dns::Subnet::Family::ipv6, 128, {0xfe, 0x80}});
  for (const char* text : {"", "/8", "192.0.2.0/", "192.0.2.0/33", "192.0.2.0/-1", "::/129", "::/1x", "192.0.2.1%lo"}) {
    CHECK_MESSAGE(!parse_cidr(text), std::string(text));
  }
  CHECK(!parse_ip("fe80::1%eth0"));
}

TEST_CASE("a duration may have a fraction or several units") {
  for (const char* text : {"5400", "90 min", "1.5H", "1h30m", "1h1800"}) CHECK(program::as_seconds(text) == 5400U);
  for (const char* text : {"", "h", "1 5", "1h-5", "1.2.3", "1e3", "0.5", "10ms", "4294967296"}) {
    CHECK_MESSAGE(!program::as_seconds(text), std::string(text));
  }
}

TEST_CASE("the query log and the CLI each keep their spelling of rare codes") {
  CHECK(type_name(dns::Type::https) == "HTTPS");
  CHECK(type_name(dns::Type{99}) == "TYPE99");
  CHECK(rcode_name(dns::Rcode{6}) == "YXDOMAIN");
  CHECK(rcode_name(dns::Rcode{9}) == "RCODE9");
  CHECK(rcode_text(dns::Rcode{9}) == "NOTAUTH");
  CHECK(rcode_name(dns::Rcode::badvers) == "BADVERS");
  CHECK(rcode_text(dns::Rcode::badvers) == "16");
}

TEST_CASE("any bytes stay within a JSON string") {
  CHECK(json_escaped("\"\\\n\xff\u00fc") == "\\\"\\\\\\\\010\\\\255\u00fc");
}

}  // namespace
}  // namespace larder::text
