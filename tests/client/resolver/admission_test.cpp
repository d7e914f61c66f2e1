#include <doctest/doctest.h>
#include <fmt/format.h>

#include "client/resolver/listeners/proxy_header.hpp"
#include "client/resolver/message_records.hpp"
#include "client/resolver/worker/cookies.hpp"
#include "client/resolver/worker/rate_limiter.hpp"

namespace larder::resolver {
namespace {

using CookieState = Cookies::Checked::State;

std::vector<std::uint8_t> query_with_cookie(Bytes cookie) {
  std::vector<std::uint8_t> query(dns::kClassicUdpBytes);
  dns::write16(&query[10], 1);
  const std::size_t size = dns::write_opt(&query[dns::kHeaderBytes], 512, {}, false, 0) - query.data();
  query.resize(add_option(query, size, 10, cookie.size()));
  copy_bytes(query.data() + size + kOptionHeaderBytes, cookie);
  return query;
}

TEST_CASE("a cookie is the one in RFC 9018 appendix A.1, and is good for an hour at that address") {
  const Cookies cookies(
      {{0xe5, 0xe9, 0x73, 0xe5, 0xa6, 0xb2, 0xa4, 0x3f, 0x48, 0xe7, 0xdc, 0x84, 0x9e, 0x37, 0xbf, 0xcf}});
  const Address client = Address::parse("198.51.100.100:1");
  constexpr std::uint32_t kMadeAt = 1559731985;
  constexpr std::array<std::uint8_t, 8> kClientPart{0x24, 0x64, 0xc4, 0xab, 0xcf, 0x10, 0xc9, 0x57};
  const Cookies::Checked first = cookies.check(query_with_cookie(kClientPart), client, kMadeAt);
  REQUIRE(first.state == CookieState::client_only);
  CHECK(fmt::format("{:02x}", fmt::join(*first.reply, "")) == "2464c4abcf10c957010000005cf79f111f8130c3eee29480");

  const std::vector<std::uint8_t> query = query_with_cookie(*first.reply);
  for (const int age : {-300, 0, 3600}) CHECK(cookies.check(query, client, kMadeAt + age).state == CookieState::valid);
  for (const int age : {-301, 3601}) CHECK(cookies.check(query, client, kMadeAt + age).state == CookieState::invalid);
  CHECK(cookies.check(query, client, kMadeAt + 1799).reply == first.reply);
  CHECK(cookies.check(query, client, kMadeAt + 1800).reply != first.reply);
  CHECK(cookies.check(query, Address::parse("198.51.100.101:1"), kMadeAt).state == CookieState::invalid);

  // Appendix A.3 has a cookie whose reserved bytes are not zero.
  constexpr Cookie kReserved{0xfc, 0x93, 0xfc, 0x62, 0x80, 0x7d, 0xdb, 0x86, 0x01, 0xab, 0xcd, 0xef,
                             0x5c, 0xf7, 0x8f, 0x71, 0xa3, 0x14, 0x22, 0x7b, 0x66, 0x79, 0xeb, 0xf5};
  CHECK(cookies.check(query_with_cookie(kReserved), Address::parse("203.0.113.203:1"), 0x5cf78f71).state ==
        CookieState::valid);

  for (const std::size_t size : {0, 7, 9, 15, 41}) {
    const std::vector<std::uint8_t> odd(size);
    CHECK(cookies.check(query_with_cookie(odd), client, kMadeAt).state == CookieState::malformed);
  }
}

TEST_CASE("a client gets a second's worth at once, and then the rate, for its whole prefix") {
  const RateLimiter limiter({.per_second = 10});
  Clock::time_point now(std::chrono::hours(1));
  const auto admitted = [&](const char* client) {
    int count = 0;
    for (int i = 0; i < 100; ++i) count += limiter.admits(Address::parse(client, 1), now) ? 1 : 0;
    return count;
  };
  CHECK(admitted("2001:db8::1") == 10);
  CHECK(admitted("2001:db8::ffff:2") == 0);
  CHECK(admitted("2001:db8:0:1::1") == 10);
  now += Milliseconds(350);
  CHECK(admitted("2001:db8::1") == 3);
  now += std::chrono::minutes(1);
  CHECK(admitted("2001:db8::1") == 10);
}

TEST_CASE("a PROXY header may have extensions or no client, and one that is too long or short is invalid") {
  using namespace std::string_literals;
  const auto parse = [](const std::string& command_and_family, std::size_t length, const std::string& body) {
    return ProxyHeader::parse(text_bytes("\r\n\r\n\0\r\nQUIT\n"s + command_and_family + static_cast<char>(length >> 8) +
                                         static_cast<char>(length) + body));
  };
  const std::string addresses = "\x0a\0\0\1\x0a\0\0\2\1\0\0\x35"s;
  const ProxyHeader extended = parse("\x21\x12", 16, addresses + "\xe0\0\1xquery"s);
  CHECK(extended.bytes == 32);
  CHECK(extended.client == Address::parse("10.0.0.1:256"));
  const ProxyHeader local = parse("\x20\0"s, 0, "");
  CHECK((local.status == ProxyHeader::Status::whole && !local.client));

  CHECK(parse("\x21\x12", 12, addresses.substr(1)).status == ProxyHeader::Status::partial);
  CHECK(parse("\x21\x22", 12, addresses).status == ProxyHeader::Status::invalid);
  CHECK(parse("\x11\x12", 12, addresses).status == ProxyHeader::Status::invalid);
  CHECK(parse("\x21\x12", ProxyHeader::kMaxBytes, "").status == ProxyHeader::Status::invalid);
}

}  // namespace
}  // namespace larder::resolver
