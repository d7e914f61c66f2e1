#include "client/resolver/local/block_list.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "arena/support/base/random.hpp"
#include "client/resolver/local/hosts.hpp"
#include "client/resolver/local/list_file.hpp"
#include "client/resolver/local/list_forms.hpp"
#include "support/fake_root.hpp"

namespace larder::resolver {
namespace {

LowerName lower_name_of(std::string_view text) { return LowerName(text_bytes(dns::parse_name(text))); }

// Block lists and allow lists in a temporary folder.
class TestLists {
 public:
  explicit TestLists(const std::string& first_list) { set("first", first_list); }

  // Writes a file and reloads. A name that starts with "allow" makes it an allow list.
  TestLists& set(const std::string& file, const std::string& text) {
    folder_.write("/" + file, text);
    (file.starts_with("allow") ? config.allow_lists : config.block_lists).push_back(folder_.root() + "/" + file);
    return reload();
  }
  TestLists& reload() {
    list_ = BlockList(config, &list_);
    return *this;
  }

  // These return those of the names, which have a space between them, that are blocked or allowed.
  [[nodiscard]] std::string blocked(std::string_view names) const { return select(names, Listing::blocked); }
  [[nodiscard]] std::string allowed(std::string_view names) const { return select(names, Listing::allowed); }
  const BlockList* operator->() const { return &list_; }

  Config config;

 private:
  [[nodiscard]] std::string select(std::string_view names, Listing wanted) const {
    std::string selected;
    while (!names.empty()) {
      const std::string_view name = take_until(names, ' ');
      if (list_.find(lower_name_of(name)) == wanted) selected.append(selected.empty() ? "" : " ").append(name);
    }
    return selected;
  }

  test::FakeRoot folder_;
  BlockList list_{config, nullptr};
};

FileReport report_on_list(const std::string& text) {
  ListFile list;
  return parse_list({.path = "list"}, text, {}, list);
}

std::string numbered_lines(std::string_view format, int count) {
  std::string text;
  for (int number = 0; number < count; ++number) text += fmt::format(fmt::runtime(format), number) + '\n';
  return text;
}

constexpr std::string_view kAround = "example ads.example www.ads.example a.b.ads.example bads.example ads.example.org";
constexpr std::string_view kExactly = "ads.example";
constexpr std::string_view kBelow = "www.ads.example a.b.ads.example";
constexpr std::string_view kSubtree = "ads.example www.ads.example a.b.ads.example";

void check_each_blocks(std::string_view expected, std::initializer_list<std::string> lists) {
  for (const std::string& text : lists) {
    INFO(text);
    CHECK(TestLists(text).blocked(kAround) == expected);
    CHECK(report_on_list(text).message == "");
  }
}

TEST_CASE("each form has lines that block a name and all below it") {
  check_each_blocks(kSubtree, {"ads.example", " ADS.Example. # Why.", "*.ads.example", ".ads.example"});
  check_each_blocks(kSubtree, {"0.0.0.0 ads.example", ":: other.test ads.example", "192.0.2.1\tads.example"});
  check_each_blocks(kSubtree, {"||ads.example^", "||ADS.example^|", "||ads.example|", "||ads.example^$important",
                               "[Adblock Plus 2.0]\n! Title: A list\n||ads.example^"});
  check_each_blocks(kSubtree, {"local=/ads.example/", "address=/ads.example/", "server=/ads.example/ # Why.",
                               "address=/ads.example/#", "address=/ads.example/0.0.0.0",
                               "address=/.ads.example/::", "  address = /other.test/Ads.Example/127.0.0.1"});
  check_each_blocks(kSubtree, {"server:\n\tlocal-zone: \"ads.example.\" always_nxdomain",
                               "server: local-zone: ads.example static # Why.", "local-zone:'ads.example' always_null",
                               "local-zone: \"ads.example\" refuse", "local-zone: \"ads.example\" redirect",
                               "local-zone: \"ads.example\" redirect\nlocal-data: \"ads.example A 0.0.0.0\""});
  check_each_blocks(kSubtree, {"ads.example CNAME .\n*.ads.example CNAME ."});
}

TEST_CASE("each form that can block one name alone does so") {
  check_each_blocks(
      kExactly, {"|ads.example^", "://ads.example^", "local-data: \"ads.example. 60 IN A 0.0.0.0\"",
                 "local-data: 'ads.example AAAA ::1 '", "ads.example CNAME .", "ads.example. CNAME *.",
                 "ads.example 300 IN CNAME rpz-drop.", " ADS.example in 1h cname .;Why.", "ads.example A 127.0.0.1"});
}

TEST_CASE("each form that can block only the names below one does so") {
  check_each_blocks(kBelow, {"*.ads.example CNAME .", "address=/*.ads.example/", "||*.ads.example^", ".ads.example^",
                             "*.ads.example^"});
}

TEST_CASE("exact_hosts_lines changes only a plain name after an address") {
  for (const auto& [line, expected] : {std::pair{"0.0.0.0 ads.example", kExactly},
                                       {"0.0.0.0 *.ads.example", kSubtree},
                                       {"ads.example", kSubtree},
                                       {"*.ads.example", kSubtree}}) {
    TestLists lists(line);
    lists.config.exact_hosts_lines = true;
    CHECK(lists.reload().blocked(kAround) == expected);
  }
}

TEST_CASE("the usual first lines of a hosts file block nothing") {
  CHECK(TestLists("127.0.0.1 localhost localhost.localdomain\n::1 ip6-localhost\nfe80::1%lo0 localhost\n"
                  "255.255.255.255 broadcasthost\n0.0.0.0 0.0.0.0\n")
            ->size() == 0);
}

TEST_CASE("an AdGuard exception overrides blocks in every list, however specific they are") {
  TestLists lists("||example^\n0.0.0.0 a.b.ads.example\n");
  lists.set("second", "@@||ads.example^|\n");
  CHECK(lists.allowed(kAround) == kSubtree);
  CHECK(lists.blocked(kAround) == "example bads.example");
  CHECK(TestLists("||ads.example^\n@@|ads.example^|").blocked(kAround) == kBelow);
}

TEST_CASE("$important overrides an exception, unless that has it too") {
  TestLists lists("||ads.example^$important\n@@||www.ads.example^\n");
  CHECK(lists.blocked(kAround) == kSubtree);
  CHECK(lists.set("second", "@@||example^$important").blocked(kAround) == "");
}

TEST_CASE("an allow list overrides everything, whatever form its lines have") {
  for (const char* line : {"ads.example", "*.ads.example", "@@||ads.example^", "||ads.example^", "||a*s.example^",
                           "0.0.0.0 ads.example", "server=/ads.example/#"}) {
    INFO(line);
    TestLists lists("||example^$important\n||www.ads.example^$important");
    CHECK(lists.set("allow", line).allowed(kAround) == kSubtree);
    CHECK(lists->size() == 2);
  }
}

TEST_CASE("$badfilter cancels the equal AdGuard rule in any list, and no other rule") {
  const auto blocked_after = [](const std::string& rules, const std::string& badfilter) {
    return TestLists(badfilter).set("second", rules).blocked(kAround);
  };
  CHECK(blocked_after("||ads.example^", "||ads.example^$badfilter") == "");
  CHECK(blocked_after("||ads.example^$important", "||ads.example^$badfilter,important") == "");
  CHECK(blocked_after("||a*s.example^", "||a*s.example^$badfilter") == "");
  CHECK(blocked_after("||ads.example^\n@@||ads.example^", "@@||ads.example^$badfilter") == kSubtree);
  CHECK(blocked_after("||ads.example^$important", "||ads.example^$badfilter") == kSubtree);
  CHECK(blocked_after("0.0.0.0 ads.example", "||ads.example^$badfilter") == kSubtree);
  CHECK(blocked_after("||ads.example^", "||www.ads.example^$badfilter") == kSubtree);
}

TEST_CASE("a pattern is anchored only where it says so") {
  check_each_blocks(kSubtree, {"||a*s.example^", "||ad*example|"});
  check_each_blocks("ads.example www.ads.example a.b.ads.example ads.example.org", {"||ads.", "||ads.example"});
  check_each_blocks("ads.example www.ads.example a.b.ads.example bads.example",
                    {"ads.example^", "local=/*ads.example/"});
  check_each_blocks("ads.example ads.example.org", {"|ads.", "|ad*example"});
  check_each_blocks("a.b.ads.example", {"||b.*.example^", "||other.test^\n.b.*"});
  check_each_blocks(kAround, {"||*^", "address=/#/", "local-zone: . refuse", "* CNAME ."});
  CHECK(TestLists("||example^\n@@||w*.ads.example^|").allowed(kAround) == "www.ads.example");
  CHECK(TestLists("||ads.example").blocked("ads\\.example x\\.ads.example ads.example\\^x") == "ads.example\\^x");
}

TEST_CASE("$denyallow spares zones from its own rule, but not from others") {
  CHECK(TestLists("||*.example^$denyallow=b.ads.example|bads.example").blocked(kAround) ==
        "ads.example www.ads.example");
  CHECK(TestLists("*$denyallow=example\n|ads.example^").blocked(kAround) == "ads.example ads.example.org");
}

TEST_CASE("the index of patterns finds each one that matches") {
  // Few letters make for many matches and many shared n-grams.
  FastRandom random(1);
  const auto label = [&] { return fmt::format("{:o}", 8 + random.next() % 200); };
  std::vector<std::pair<std::string, std::string>> ends(300);
  std::string text;
  for (auto& [start, end] : ends) text += fmt::format("|{}*{}^\n", start = label(), end = label());
  const TestLists lists(text);
  int matches = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::string name = label() + '.' + label();
    const bool is_match = std::ranges::any_of(
        ends, [&](const auto& pattern) { return name.starts_with(pattern.first) && name.ends_with(pattern.second); });
    REQUIRE(lists.blocked(name) == (is_match ? name : ""));
    matches += static_cast<int>(is_match);
  }
  CHECK(matches > 10);
}

TEST_CASE("in the servers' forms the most specific rule wins") {
  for (const char* text :
       {"address=/example/\nserver=/ads.example/#\naddress=/b.ads.example/",
        "local-zone: example static\nlocal-zone: ads.example transparent\nlocal-zone: b.ads.example deny",
        "example CNAME .\n*.example CNAME .\nads.example CNAME ads.example.\n*.ads.example CNAME rpz-passthru.\n"
        "a.b.ads.example CNAME ."}) {
    INFO(text);
    CHECK(TestLists(text).blocked(kAround) == "example a.b.ads.example bads.example");
    CHECK(TestLists(text).allowed(kAround) == "ads.example www.ads.example");
  }
  CHECK(TestLists("address=/#/\nserver=/example/#").blocked(kAround) == "ads.example.org");
  CHECK(TestLists("local-zone: ads.example transparent\nlocal-data: \"ads.example A 0.0.0.0\"").blocked(kAround) ==
        kExactly);
}

TEST_CASE("a policy zone's names are read less its apex") {
  check_each_blocks(
      kExactly, {"$TTL 300\n@ SOA localhost. root.localhost. 1 2 3 4 5\n  NS localhost.\nads.example CNAME .",
                 "$ORIGIN rpz.test.\n@ IN SOA ns admin (\n 2026 ; serial\n 2h\n example\n 4 5 )\nads.example CNAME .",
                 "rpz.test. 60 IN SOA ns. admin. 1 2 3 4 5\nads.example.RPZ.test. 60 IN CNAME .",
                 "rpz.test. 60 IN SOA ns. admin. 1 2 3 4 5\nads.example 60 IN CNAME .",
                 "$ORIGIN .\nrpz.test IN SOA ns admin 1 2 3 4 5\n\tNS ns.\n$ORIGIN example.rpz.test.\nads CNAME .",
                 "$ORIGIN rpz.test.\n@ TXT \"a (\"\nads.example A 0.0.0.0\n\t60 AAAA ::"});
}

TEST_CASE("a rule that cannot be honoured is skipped with its reason, and changes nothing") {
  const std::vector<std::pair<std::string_view, std::vector<std::string>>> kinds = {
      {"modifiers",
       {"||ads.example^$third-party", "||ads.example^$client=192.0.2.1", "||ads.example^$dnstype=AAAA",
        "||ads.example^$important,ctag=tv", "||ads.example^$dnsrewrite=192.0.2.1", "@@||kept.test^$document",
        "||ads.example^$denyallow=", "||ads.example^$domain=a.test|b.test"}},
      {"regular expressions", {"/ads\\.example/", "/^ads/$important", "@@/kept/"}},
      {"browser", {"ads.example##.banner", "ads.example#@#.banner", "ads.example$$script"}},
      {"not by address",
       {"||192.0.2.1^", "192.0.2.1", "||ads.example/banner.gif", "https://ads.example/", "32.1.2.0.192.rpz-ip CNAME .",
        "ads.example.rpz-nsdname CNAME ."}},
      {"another address",
       {"address=/ads.example/192.0.2.1", "server=/ads.example/192.0.2.1#53", "server=192.0.2.1",
        "ads.example CNAME safe.example.", "ads.example A 192.0.2.1", "ads.example CNAME rpz-tcp-only.",
        "local-data: \"ads.example A 192.0.2.1\"\nlocal-zone: \"ads.example\" redirect"}},
      {"nearly every name", {"||", "*$important", "|*"}},
      {"AdGuard's form", {"ads.*", "*****"}},
      {"outside the zone", {"ads.example. CNAME ."}},
      {"$INCLUDE", {"$INCLUDE ads.example"}},
      {"NAME or ADDRESS NAME",
       {"see example for more", "not a list", "address=/ads.example", "local-zone: \"ads.example\"",
        "local-zone: \"ads.example static", "ads.example CNAME", "a..example", "bücher.example", "||ads.example^^"}}};
  for (const auto& [reason, lines] : kinds) {
    for (const std::string& line : lines) {
      INFO(line);
      const std::string text = "$ORIGIN rpz.test.\nkept.test\n" + line;
      CHECK(TestLists(text).blocked(std::string(kAround) + " kept.test") == "kept.test");
      CHECK(report_on_list(text).message.starts_with("list:3: skipped this line; "));
      CHECK(report_on_list(text).message.find(reason) != std::string::npos);
    }
  }
}

TEST_CASE("skipped lines are counted for each reason") {
  CHECK(report_on_list("a.test\n/a/\na.test##b\n/b/\n/c/\n").message ==
        "list:2: skipped this line and 2 more; regular expressions are not supported. Also skipped line 3; only a "
        "browser can hide parts of a page");
}

TEST_CASE("an error page is no list, and the last good one stays") {
  for (const std::string& page : std::initializer_list<std::string>{
           "404: Not Found", "Forbidden\n", "404\n", "Bad Gateway\nnginx\n", "{\"error\": \"rate limit\"}",
           "<!DOCTYPE html>\n<title>\nexample\n</title>\n<span>\nbads.example\n</span>\n",
           "@ SOA ns admin (\n1 2\nbads.example CNAME .\n", std::string("\x1f\x8b\x08\0", 4)}) {
    INFO(page);
    CHECK(TestLists(page)->size() == 0);
    TestLists lists("ads.example");
    lists.set("first", page).set("second", "ads.example.org");
    CHECK(lists.blocked(kAround) == std::string(kSubtree) + " ads.example.org");
    CHECK(lists->unusable_files() == 1);
    CHECK(lists.set("first", "|example^").blocked(kAround) == "example ads.example.org");
    CHECK(lists->unusable_files() == 0);
  }
}

TEST_CASE("a list of top-level domains, or one within a web page, is a list") {
  CHECK(TestLists("zip\nmov\nрф\n").blocked("a.zip a.mov a.org") == "a.zip a.mov");
  CHECK(TestLists("<pre>\n" + numbered_lines("a{}.test", 5) + "org\n</pre>").blocked("a4.test a.org") == "a4.test");
}

TEST_CASE("a list that has become empty is honoured") {
  for (const char* text : {"", "\n", "# Nothing today.\n"}) {
    TestLists lists("ads.example");
    CHECK(lists.set("first", text).blocked(kAround) == "");
    CHECK(lists->unusable_files() == 0);
    CHECK(report_on_list(text).message == "list has no rules");
  }
}

TEST_CASE("a half-written list does not replace a whole one, and half a rule blocks nothing") {
  const std::string start = numbered_lines("a{}.test", 100);
  for (const char* half : {"example", "*.example", "||ex", "||ads."}) {
    INFO(half);
    CHECK(TestLists(start + half).blocked(std::string(kAround) + " a99.test") == "a99.test");
    TestLists lists(start + "example-ads.test\nads.example\n");
    CHECK(lists.set("first", start + half).blocked(kAround) == kSubtree);
    CHECK(lists->unusable_files() == 1);
  }
  CHECK(TestLists("a.test\nzip").blocked("a.zip") == "a.zip");
  CHECK(TestLists(start).set("first", start + "ads.example").blocked(kAround) == kSubtree);
}

TEST_CASE("a name counts once, however many rules and lists block it") {
  TestLists lists(numbered_lines("a{0}.test CNAME .\n*.a{0}.test CNAME .", 1000));
  CHECK(lists.set("second", numbered_lines("||a{}.test^", 1500) + "@@||b.test^\n||c*.test^")->size() == 1501);
  CHECK(lists.set("third", "||a1499.test^$badfilter")->size() == 1500);
}

TEST_CASE("the longest name and the root are looked up") {
  std::string name;
  for (int label = 0; label < 127; ++label) name += "a.";
  CHECK(TestLists("a.a\n||b*.c^").blocked(name + " .") == name);
}

class TestHosts {
 public:
  TestHosts& set(const std::string& text) {
    folder_.write("/hosts", text);
    config_.hosts = {folder_.root() + "/hosts"};
    hosts_ = Hosts(config_, &hosts_);
    return *this;
  }
  [[nodiscard]] std::size_t count(std::string_view name) const {
    const std::vector<LocalRecord>* records = hosts_.find(lower_name_of(name));
    return records != nullptr ? records->size() : 0;
  }
  const Hosts* operator->() const { return &hosts_; }

 private:
  test::FakeRoot folder_;
  Config config_;
  Hosts hosts_{config_, nullptr};
};

TEST_CASE("a fault in a hosts file costs only its own name or line") {
  TestHosts hosts;
  hosts.set("127.0.0.1 *.dev.test dev.test\n192.0.2.300 bad.test\nfe80::1%lo0 link.test\n192.0.2.1\n::1 dev.test\n");
  CHECK(hosts.count("dev.test") == 2);
  for (const char* name : {"*.dev.test", "a.dev.test", "bad.test", "link.test"}) CHECK(hosts.count(name) == 0);
  CHECK(hosts->unusable_files() == 0);
}

TEST_CASE("a hosts file keeps its last good content, unless it is emptied") {
  TestHosts hosts;
  CHECK(hosts.set("192.0.2.1 nas.test").set("404: Not Found").count("nas.test") == 1);
  CHECK(hosts->unusable_files() == 1);
  CHECK(hosts.set("")->empty());
}

TEST_CASE("a name with 40,000 addresses keeps as many as a reply holds") {
  TestHosts hosts;
  hosts.set(numbered_lines("2001:db8::{:x} many.test", 40'000) + "192.0.2.1 many.test\n192.0.2.1 many.test");
  CHECK(hosts.count("many.test") == (dns::kMaxMessageBytes - 512) / 28 + 1);
}

}  // namespace
}  // namespace larder::resolver
