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

std::string wire_hex(std::string_view type, std::string_view text) {
  return hex_text(text_bytes(parse_record_data(parse_type(type), words_of(text), parse_typed_name("example"))));
}

TEST_CASE("an alpn list has two levels of escapes") {
  CHECK(wire_hex("HTTPS", R"(1 . alpn="one\\,item,h2")") == "0001000001000c086f6e652c6974656d026832");
  // These are the two spellings in RFC 9460 appendix D.2.
  CHECK(wire_hex("SVCB", R"(1 . alpn="f\\\\oo\\,bar,h2")") == "0001000001000c08665c6f6f2c626172026832");
  CHECK(reprinted(dns::Type::svcb, R"(1 . alpn=f\\\092oo\092,bar,h2)") == R"(1 . alpn=f\\\\oo\\,bar,h2)");
}

TEST_CASE("service parameters are sorted, and print in their own form") {
  CHECK(reprinted(dns::Type::https,
                  "1 svc port=8 ipv6hint=::1,::2 ech=AAEC no-default-alpn ipv4hint=192.0.2.1 alpn=h2 "
                  "mandatory=port,alpn key667=\"a\\210\"") ==
        "1 svc.example. mandatory=alpn,port alpn=h2 no-default-alpn port=8 ipv4hint=192.0.2.1 ech=AAEC "
        "ipv6hint=::1,::2 key667=a\\210");
  CHECK(wire_hex("SVCB", "1 . dohpath=/q{?dns}") == wire_hex("SVCB", "1 . key7=\"/q{?dns}\""));
  CHECK(wire_hex("SVCB", "1 . key3=\\000\\008") == wire_hex("SVCB", "1 . port=8"));
}

TEST_CASE("strings and names are split and completed as a name server does it") {
  CHECK(reprinted(dns::Type::txt, R"("a""b" c"d \"e"f)") == R"("a" "b" "c" "d \"e" "f")");
  CHECK(wire_hex("MX", "1 \\@") == "00010140076578616d706c6500");
  CHECK(reprinted(parse_type("CAA"), "0 issue ca.example") == "0 issue \"ca.example\"");
}

TEST_CASE("a field that would be cut, padded or taken for another is refused") {
  for (const std::string_view record : {"HTTPS 1 . port=70000",
                                        "HTTPS 1 . port=1 port=2",
                                        "HTTPS 1 . alpn=h2,,h3",
                                        "HTTPS 1 . alpn=a\\\\b",
                                        "HTTPS 1 . key70000=a",
                                        "HTTPS 1 . colour=red",
                                        "HTTPS 1 . no-default-alpn=h2",
                                        "HTTPS 1 . ech=!",
                                        "SOA a b 1 2 3 4 99999999999",
                                        "DS 1 13 2 abc",
                                        "DS 1 300 2 abcd",
                                        "DNSKEY 257 3 269 AAAA",
                                        "RRSIG NOSUCH 13 2 300 20300101000000 20200101000000 1 example. AAAA",
                                        "RRSIG A 13 2 300 99999999999 20200101000000 1 example. AAAA",
                                        "NSEC a A NOSUCH MX",
                                        "NSEC a A TYPE70000",
                                        "CSYNC 1 3 A NOSUCH",
                                        "TLSA 300 1 1 abcd",
                                        "SSHFP 1 1 ab c",
                                        "NSAP 0x470",
                                        "LOC 91 0 0 N 0 0 0 E 0m",
                                        "LOC 52 61 0 N 0 0 0 E 0m",
                                        "LOC 52 N 4 E 99999999m",
                                        "CERT 70000 1 1 AAAA",
                                        "APL 1:192.168.32.0/33",
                                        "WKS 10.0.0.1 6 nosuch",
                                        "IPSECKEY 300 0 2 . AAAA",
                                        "IPSECKEY 10 3 2 relative AAAA",
                                        "CNAME \"a.test.\""}) {
    INFO(record);
    const std::size_t blank = record.find(' ');
    CHECK_THROWS_AS(wire_hex(record.substr(0, blank), record.substr(blank + 1)), Error);
  }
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
