#include "client/resolver/config/config.hpp"

#include <doctest/doctest.h>

#include "client/lib/dns/name.hpp"
#include "client/resolver/config/upstream_lists.hpp"
#include "client/resolver/config/zone_name.hpp"
#include "tests/support/fake_root.hpp"

namespace larder::resolver {
namespace {

struct ConfigFiles : test::FakeRoot {
  [[nodiscard]] Config load(const std::string& settings, const std::string& resolv_conf,
                            const Config* previous = nullptr) const {
    write("/resolver.toml", settings);
    write("/resolv.conf", resolv_conf);
    Config config = load_config({.file = root() + "/resolver.toml"});
    fill_upstream_lists(config, previous);
    return config;
  }
  [[nodiscard]] Config with_resolv_conf(const std::string& text, const Config* previous = nullptr) const {
    return load("upstream = './resolv.conf'", text, previous);
  }

  // Lists a zone's upstreams, with ">" after each if they are asked in order, and "|" if the fastest is asked.
  static std::string upstreams(const Config& config, std::string_view zone = ".") {
    const UpstreamList& list = config.forward.at(dns::parse_name(zone));
    std::string text;
    for (const Endpoint& endpoint : list.endpoints) text += endpoint.text() + (list.in_order ? ">" : "|");
    return text;
  }
};

TEST_CASE_FIXTURE(ConfigFiles, "resolv.conf gives its usable servers, in its order unless it says rotate") {
  const std::pair<const char*, const char*> cases[] = {
      {"nameserver 10.0.0.2\nnameserver 10.0.0.1\nnameserver 10.0.0.2", "10.0.0.2:53>10.0.0.1:53>"},
      {"options timeout:1 rotate\nnameserver 10.0.0.2\nnameserver 10.0.0.1", "10.0.0.2:53|10.0.0.1:53|"},
      {"nameserver 10.0.0.1\n#options rotate\nsearch rotate\noptions ndots:2 # rotate", "10.0.0.1:53>"},
      {"\xef\xbb\xbf  NameServer\t10.0.0.1 # DHCP\r\n;nameserver 10.0.0.2\r\n", "10.0.0.1:53>"},
      {"# G\xe9n\xe9r\xe9 in Latin-1\nnameserver 10.0.0.1 10.0.0.2", "10.0.0.1:53>"},
      {"nameserver\nnameserver dns.example\nnameserver 10.0.0.256\nnameserver 2001:DB8::1", "[2001:db8::1]:53>"},
      {"nameserver 10.1\nnameserver 192.168.001.001", "10.0.0.1:53>192.168.1.1:53>"},
      {"nameserver 127.0.0.1\nnameserver 0.0.0.0\nnameserver 127.0.0.53", "127.0.0.53:53>"},
      {"nameserver fe80::1%absent0\nnameserver fe80::1%absent1", "[fe80::1%absent0]:53>[fe80::1%absent1]:53>"},
      {"", ""},
  };
  for (const auto& [text, expected] : cases) CHECK(upstreams(with_resolv_conf(text)) == expected);
}

TEST_CASE_FIXTURE(ConfigFiles,
                  "a resolv.conf with no usable server keeps its last good ones, however often it is read") {
  const Config good = with_resolv_conf("options rotate\nnameserver 10.0.0.1");
  const Config empty = with_resolv_conf("", &good);
  const Config garbled = with_resolv_conf(std::string(100, '\0'), &empty);
  CHECK(upstreams(garbled) == "10.0.0.1:53|");
  CHECK(have_same_upstreams(good, garbled));
  CHECK_FALSE(garbled.resolv_confs.begin()->second.is_usable);

  const Config ordered = with_resolv_conf("nameserver 10.0.0.1", &garbled);
  CHECK_FALSE(have_same_upstreams(garbled, ordered));
  CHECK(ordered.resolv_confs.begin()->second.is_usable);
}

TEST_CASE_FIXTURE(ConfigFiles, "upstream_order applies to every zone, and a resolv.conf orders only its own") {
  const std::string zones = "upstream = ['./resolv.conf', '10.0.0.2']\n[forward]\nlan = ['10.0.0.4', '10.0.0.3']";
  const Config fastest = load(zones, "nameserver 10.0.0.1");
  CHECK(upstreams(fastest) == "10.0.0.1:53>10.0.0.2:53>");
  CHECK(upstreams(fastest, "lan") == "10.0.0.4:53|10.0.0.3:53|");
  CHECK(upstreams(load("upstream_order = 'Listed'\n" + zones, ""), "lan") == "10.0.0.4:53>10.0.0.3:53>");
}

TEST_CASE("a zone may be spelled as other resolvers spell it") {
  for (const char* text : {"lan", "LAN.", "*.lan", ".lan", "~lan", "~*.lan", "/lan/", "/.lan/", " lan\t"}) {
    CHECK(parse_zone(text) == dns::parse_name("lan"));
    CHECK(doubt_about_zone(text).empty());
  }
  for (const char* text : {".", "*", "*.", "~."}) CHECK(parse_zone(text) == dns::parse_name("."));
  CHECK_THROWS(std::ignore = parse_zone("..lan"));
}

TEST_CASE("a zone that no ordinary name matches gets advice, and an unusual one that works gets none") {
  const std::pair<const char*, const char*> cases[] = {
      {"192.168.0.0/16", "\"168.192.in-addr.arpa\""},
      {"fd00::/8", "\"d.f.ip6.arpa\""},
      {"192.168", "ends in a number"},
      {"https://corp.example", "URL"},
      {"b\u00fccher.example", "xn--"},
      {"lan\u200b", "invisible"},
      {"corp.*", "'*'"},
      {"*lan", "'*'"},
      {"lan, home", "','"},
      {"corp.example:53", "':'"},
  };
  for (const auto& [text, advice] : cases) CHECK(doubt_about_zone(text).find(advice) != std::string::npos);
  for (const char* text : {"_msdcs.corp.example", "0/25.2.0.192.in-addr.arpa.", "xn--p1ai", "a\\032b.lan", "dn42"}) {
    CHECK(doubt_about_zone(text).empty());
  }
}

}  // namespace
}  // namespace larder::resolver
