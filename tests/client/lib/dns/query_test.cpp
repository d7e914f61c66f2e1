#include "arena/support/base/error.hpp"
#include "client/lib/dns/name.hpp"
#include "tests/client/lib/dns/test_cache.hpp"

namespace larder::test {
namespace {

using dns::Rcode;

std::optional<Rcode> scrub(Bytes message) {
  dns::Query query;
  return dns::parse_query(message, query);
}

dns::Key key_of(const std::string& name, dns::Type type = dns::Type::a, const dns::Variant& variant = {}) {
  return {dns::Query::about(text_bytes(dns::parse_name(name)), type), variant};
}

TEST_CASE("each kind of bad query gets its rcode, or no reply") {
  const Wire sound = query_of({"www.example.com. A"});
  const auto changed = [&](std::size_t at, std::uint8_t byte) {
    Wire wire = sound;
    wire[at] = byte;
    return scrub(wire);
  };
  CHECK(scrub(sound) == Rcode::noerror);
  for (std::size_t size = 0; size < sound.size(); ++size) {
    CHECK(scrub(Bytes(sound).first(size)) == (size < 12 ? std::nullopt : std::optional(Rcode::formerr)));
  }
  CHECK(changed(2, 0x80) == std::nullopt);
  CHECK(changed(2, 0x28) == Rcode::notimp);
  CHECK(changed(5, 2) == Rcode::formerr);
  CHECK(changed(12, 0xc0) == Rcode::formerr);
  CHECK(changed(11, 0) == Rcode::noerror);  // What follows the last counted record is ignored.
  CHECK(changed(11, 2) == Rcode::formerr);
  CHECK(changed(sound.size() - 5, 1) == Rcode::badvers);
  CHECK(scrub(query_of({.question = "a. A", .options = {0, 10, 0, 8, 1}})) == Rcode::formerr);
  CHECK(scrub(query_of({"a. A", {"a. 1 A 192.0.2.1"}})) == Rcode::formerr);
  CHECK(scrub(query_of({"version.bind. CH TXT"})) == Rcode::refused);
  CHECK(scrub(query_of({"a. TYPE252"})) == Rcode::refused);
  CHECK(scrub(query_of({"a. TYPE253"})) == Rcode::notimp);
}

TEST_CASE("names go to text and back, and a bad one is named") {
  for (const char* text : {".", "a.", R"(\000\.\\\032\255\;.Example.)"})
    CHECK(dns::name_text(text_bytes(dns::parse_name(text))) == text);
  CHECK(dns::parse_name("a.b") == dns::parse_name("a.b."));
  const std::string label(63, 'x');
  const std::string longest = label + '.' + label + '.' + label + '.' + label.substr(2);
  CHECK(dns::parse_name(longest).size() == 255);
  for (const std::string& text : Lines{"", "a..b", ".a", "a\\", "\\25", "\\256", label + 'x', longest + 'x'}) {
    CHECK_THROWS_AS((void)dns::parse_name(text), Error);
  }
}

TEST_CASE("a key has the bytes of format 1, and reads back") {
  CHECK(as_text(key_of("WWW.Ex@[.com").bytes()) == "\3com\4ex@[\3www\x41");
  const Wire address = {192, 0, 2, 1};
  const dns::Variant variant{true, "blue", dns::SubnetScope::subnet, dns::Subnet::of(address, 23)};
  const dns::Key key = key_of("a", dns::Type{257}, variant);
  CHECK(same_bytes(key.bytes(), Wire{1, 'a', 0xfe, 1, 1, 0x0b, 1, 23, 192, 0, 2, 'b', 'l', 'u', 'e'}));
  const dns::KeyParts parts = dns::parse_key(key.bytes()).value();
  CHECK(parts.name == dns::parse_name("a"));
  CHECK(
      same_bytes(dns::Key(dns::Query::about(text_bytes(parts.name), parts.type), parts.variant).bytes(), key.bytes()));
}

TEST_CASE("a name's range and a subtree's end at label boundaries") {
  const std::string zone = dns::parse_name("Example.com");
  const auto ranges_of = [&](const dns::Key& key) {
    return std::pair(dns::name_range(text_bytes(zone)).contains(key.bytes()),
                     dns::subtree_range(text_bytes(zone)).contains(key.bytes()));
  };
  CHECK(ranges_of(key_of("example.com", dns::Type{65535}, {true, "\xff\xff"})) == std::pair(true, true));
  CHECK(ranges_of(key_of(std::string(63, '\xff') + ".example.com")) == std::pair(false, true));
  for (const char* other : {"com", "examplea.com", "example.com.au", "an-example.com"}) {
    CHECK(ranges_of(key_of(other)) == std::pair(false, false));
  }
}

}  // namespace
}  // namespace larder::test
