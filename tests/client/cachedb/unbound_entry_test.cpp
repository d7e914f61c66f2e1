#include "client/cachedb/format/unbound_entry.hpp"

#include <doctest/doctest.h>

#include "client/lib/dns/key.hpp"

namespace larder::dns {
namespace {

using std::string_view_literals::operator""sv;

constexpr auto kHash = "000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1EFF"sv;
constexpr auto kHashKey =
    "\0\1\0\1\2\3\4\5\6\7\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1c\x1d\x1e\xff"sv;
// This response holds "Ab. 300 MX 1 Ab.", and has the AA and RA flags.
constexpr auto kMxResponse =
    "\0\0\x84\x80\0\1\0\1\0\0\0\0\2Ab\0\0\x0f\0\1\xc0\x0c\0\x0f\0\1\0\0\1\x2c\0\4\0\1\xc0\x0c"sv;

std::string key_for(std::string_view hex, std::uint8_t database) {
  const auto key = UnboundKey::parse(hex, database);
  return key ? std::string(as_text(key->bytes())) : "none";
}

TEST_CASE("the keys of Unbound's entries never change, and lie in no name's range") {
  CHECK((key_for(kHash, 0) == kHashKey));
  CHECK((key_for(kHash, 7) == std::string(kHashKey) + '\7'));
  CHECK((key_for(kHash.substr(1), 0) == "none"));
  CHECK((key_for(std::string(kHash.substr(1)) + 'f', 0) == "none"));

  CHECK(unbound_range().contains(text_bytes(kHashKey)));
  CHECK_FALSE(parse_key(text_bytes(kHashKey)));
  CHECK_FALSE(name_range(text_bytes("\0"sv)).contains(text_bytes(kHashKey)));
}

TEST_CASE("the value is the header's bits, the question and the answer, and no part of that is a response") {
  Encoder encoder;
  const Encoded& encoded = encoder.encode(text_bytes(kMxResponse), DnssecLevel::dnssec, {}, kBootTime);
  std::vector<std::uint8_t> value;
  UnboundEntry::encode(text_bytes(kMxResponse), encoded, value);
  CHECK((as_text(value) == std::string("\5\2Ab\0\0\x0f"sv).append(as_text(encoded.value))));

  std::vector<std::uint8_t> out(kMaxMessageBytes);
  const auto response = [&](Bytes key, Bytes stored) {
    const auto answer = UnboundEntry::parse({key, stored, encoded.discard_at});
    return as_text({out.data(), answer ? answer->write_response(kBootTime, out) : 0});
  };
  const std::string_view whole = response(text_bytes(kHashKey), value);
  REQUIRE(whole.size() == kMxResponse.size() + 11);  // It gains an OPT record.
  CHECK((whole.substr(0, 10) == kMxResponse.substr(0, 10)));
  CHECK(whole.substr(kHeaderBytes).starts_with(kMxResponse.substr(kHeaderBytes)));

  CHECK(response(text_bytes(kHashKey.substr(1)), value).empty());
  for (std::size_t size = 0; size <= value.size() - encoded.value.size(); ++size) {
    CHECK(response(text_bytes(kHashKey), Bytes(value).first(size)).empty());
  }
  value[0] |= 0x10;
  CHECK(response(text_bytes(kHashKey), value).empty());
}

}  // namespace
}  // namespace larder::dns
