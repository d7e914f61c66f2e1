#include <set>

#include "client/lib/dns/plain_reply.hpp"
#include "tests/client/lib/dns/test_cache.hpp"

namespace larder::test {
namespace {

using dns::Transport;

Lines addresses(const std::string& owner, int count) {
  Lines lines;
  for (int i = 0; i < count; ++i) {
    lines.push_back(owner + " 300 A 192.0." + std::to_string(i / 256) + '.' + std::to_string(i % 256));
  }
  return lines;
}

TEST_CASE("a reply has the client's ID, spelling and EDNS, and none of the upstream's") {
  TestCache cache;
  const Wire cookie = {0, 10, 0, 8, 1, 2, 3, 4, 5, 6, 7, 8};
  cache.store({"www.example.com. A", addresses("www.example.com.", 1), {}, {}, 0, "aa do", 4096, cookie});
  const Message reply = cache.ask({.question = "WwW.eXample.COM. A", .flags = "rd", .udp_bytes = 4000, .id = 77}, 3);
  CHECK(reply.id == 77);
  CHECK(reply.question == "WwW.eXample.COM. A");
  CHECK(reply.answer == Lines{"WwW.eXample.COM. 297 A 192.0.0.0"});
  CHECK(reply.flags == "rd ra");
  CHECK(reply.udp_bytes == 1232);
  CHECK(reply.options.empty());
  CHECK(cache.ask({.question = "www.example.com. A", .udp_bytes = 0}).udp_bytes == 0);
}

TEST_CASE("one entry serves clients with and without DO and AD") {
  TestCache cache;
  const Lines plain = {"www.example.com. 300 CNAME a.wild.example.com.", "a.wild.example.com. 300 A 192.0.2.1"};
  const Lines whole = {plain[0], signature("www.example.com.", "CNAME"), plain[1],
                       signature("a.wild.example.com.", "A")};
  const Lines proof = {"z.example.com. 300 NSEC zz.example.com. A", signature("z.example.com.", "NSEC"),
                       "example.com. 300 NS z.example.com."};
  const Lines glue = {"z.example.com. 300 A 192.0.2.53"};
  cache.store({"www.example.com. A", whole, proof, glue, 0, "ad do"});

  const Message with_do = cache.ask({.question = "www.example.com. A", .flags = "do"});
  CHECK(with_do.answer == whole);
  CHECK(with_do.authority == proof);
  CHECK(with_do.additional == glue);
  CHECK(with_do.flags == "ra ad do");
  const Message without = cache.ask({"www.example.com. A"});
  CHECK(without.answer == plain);
  CHECK(without.authority == Lines{proof[2]});
  CHECK(without.additional == glue);
  CHECK(without.flags == "ra");
  CHECK(cache.ask({.question = "www.example.com. A", .flags = "ad"}).flags == "ra ad");
}

TEST_CASE("an answer that was fetched with less is a miss for a client that asks for more") {
  TestCache cache;
  const auto hits = [&] {
    std::string served;
    for (const char* flags : {"rd", "ad", "do"}) {
      if (cache.ask({.question = "a. A", .flags = flags}).answer != kMiss) served += flags;
    }
    return served;
  };
  for (const auto& [asked, served] : {std::pair{dns::DnssecLevel::records, "rd"},
                                      {dns::DnssecLevel::ad_bit, "rdad"},
                                      {dns::DnssecLevel::dnssec, "rdaddo"}}) {
    cache.store({.epoch = cache.answers().handle().epoch(), .asked = asked}, {"a. A", addresses("a.", 1)});
    CHECK(hits() == served);
  }
}

TEST_CASE("only addresses rotate, and all of them come first in turn") {
  TestCache cache;
  Lines chain = addresses("host.", 4);
  cache.store({"host. A", chain});
  chain.insert(chain.begin(), "www. 300 CNAME host.");
  cache.store({"www. A", chain});
  std::set<std::string> firsts;
  for (int i = 0; i < 200; ++i) {
    const Lines aliased = cache.ask({"www. A"}).answer;
    REQUIRE(aliased[0] == chain[0]);
    REQUIRE(sorted(aliased) == sorted(chain));
    firsts.insert("aliased " + aliased[1]);
    firsts.insert("plain " + cache.ask({"host. A"}).answer[0]);
  }
  CHECK(firsts.size() == 8);
}

TEST_CASE("wherever the room runs out, even between two names of a record, the reply is whole or has TC") {
  const auto long_name = [](char letter, const std::string& zone) {
    const std::string label = std::string(60, letter) + '.';
    return label + label + label + zone;
  };
  const std::string alias = long_name('a', "example.com.");
  const std::string target = long_name('t', "example.org.");
  const std::string server = long_name('s', "example.net.");
  const std::string soa = "example.org. 300 SOA " + server + " admin." + server + " 1 7200 900 86400 300";
  TestCache cache;
  REQUIRE(cache.store({alias + " A", {alias + " 300 CNAME " + target}, {soa}}) == dns::Cacheability::cacheable);

  const auto whole_bytes = static_cast<std::uint16_t>(cache.ask_wire({alias + " A"}).size());
  REQUIRE(whole_bytes > dns::kClassicUdpBytes + 100);
  for (std::uint16_t room = dns::kClassicUdpBytes; room <= whole_bytes; ++room) {
    CAPTURE(room);
    REQUIRE(cache.ask({.question = alias + " A", .udp_bytes = room}).flags == (room < whole_bytes ? "tc ra" : "ra"));
  }
}

TEST_CASE("TC is set only when something required does not fit") {
  TestCache cache;
  const Message small_client{.question = "a. A", .udp_bytes = 0};
  cache.store({"a. A", addresses("a.", 30), {". 300 NS ns.example.com."}, addresses("ns.example.com.", 10)});
  CHECK(cache.ask({"a. A"}).additional.size() == 10);
  CHECK(cache.ask(small_client).flags == "ra");
  CHECK(cache.ask(small_client).answer.size() == 30);
  CHECK(cache.ask(small_client).authority.empty());

  cache.store({"a. A", addresses("a.", 20), {". 300 NS ns.example.com."}, addresses("ns.example.com.", 10)});
  CHECK(cache.ask(small_client).authority.size() == 1);
  CHECK(cache.ask(small_client).additional.empty());

  cache.store({"a. A", addresses("a.", 31)});
  CHECK(cache.ask(small_client).flags == "tc ra");
  CHECK(cache.ask(small_client).answer.empty());
  CHECK(cache.ask(small_client, 0, Transport::tcp).answer.size() == 31);

  const std::string long_name = std::string(63, 'x') + '.' + std::string(63, 'y') + ".example.com.";
  cache.store({"a.example.com. A",
               addresses("a.example.com.", 20),
               {long_name + " 300 NSEC " + long_name + " A", signature(long_name, "NSEC")},
               {},
               0,
               "do"});
  CHECK(cache.ask({.question = "a.example.com. A", .flags = "do", .udp_bytes = 512}).flags == "tc ra do");
}

TEST_CASE("extended errors come back to EDNS clients") {
  TestCache cache;
  const Wire errors = {0, 15, 0, 5, 0, 15, 'n', 'o', 0xff, 0, 15, 0, 2, 0, 17};
  cache.store({.question = "ads.example.com. A", .authority = {kSoa}, .rcode = 3, .options = errors});
  CHECK(cache.ask({"ads.example.com. A"}).options == errors);
  CHECK(cache.ask({"ads.example.com. A"}).rcode == 3);
  CHECK(cache.ask({.question = "ads.example.com. A", .udp_bytes = 0}).authority == Lines{kSoa});
}

TEST_CASE("an entry can be as large as a message") {
  TestCache cache;
  Wire largest = response_of({.question = "a. TYPE65280", .answer = {"a. 300 TYPE65280 \\# 0"}, .udp_bytes = 0});
  dns::write16(&largest[largest.size() - 2], dns::kMaxMessageBytes - largest.size());
  largest.resize(dns::kMaxMessageBytes, 0xc0);
  REQUIRE(cache.store(largest) == dns::Cacheability::cacheable);
  const Wire reply = cache.ask_wire({.question = "a. TYPE65280", .udp_bytes = 0}, 0, Transport::tcp);
  CHECK(same_bytes(Bytes(reply).subspan(4), Bytes(largest).subspan(4)));

  // Names on both sides of a compression pointer's reach.
  Message many{"example.com. MX"};
  for (int i = 0; i < 1200; ++i) {
    const std::string host = "mx.site" + std::to_string(i) + ".example.net.";
    many.answer.push_back("example.com. 300 MX 1 " + host);
    if (i % 4 == 0) many.additional.push_back(host + " 300 AAAA 2001:db8::1");
  }
  REQUIRE(cache.store(many) == dns::Cacheability::cacheable);
  CHECK(cache.ask({many.question}, 0, Transport::tcp).answer == many.answer);
  CHECK(cache.ask({many.question}, 0, Transport::tcp).additional == many.additional);
}

TEST_CASE("the short way to write a plain reply gives the same bytes as the long way") {
  dns::Encoder encoder;
  for (const Message& response : {Message{"a. A", addresses("a.", 1)}, Message{"a. A", addresses("a.", 15)},
                                  Message{"a. AAAA", {"a. 300 AAAA ::1", "a. 300 AAAA ::2", "a. 300 AAAA ::3"}},
                                  Message{"a. TXT", {"a. 300 TXT one", "a. 300 TXT \"\""}}}) {
    const dns::Answer answer = encoder.encode(response_of(response), dns::DnssecLevel::dnssec, {}, kBootTime).answer();
    for (const Message& asked : {Message{.question = response.question, .flags = "rd ad cd do"},
                                 Message{.question = response.question, .udp_bytes = 0}}) {
      dns::Query query;
      REQUIRE(dns::parse_query(query_of(asked), query) == dns::Rcode::noerror);
      const dns::ReplyOptions options{.rotation = 0xb0000000};
      Wire short_way(512);
      Wire long_way(512);
      short_way.resize(dns::write_plain_reply(query, answer, kBootTime + 7, options, short_way));
      long_way.resize(dns::write_reply(query, answer, kBootTime + 7, options, long_way));
      CHECK(short_way == long_way);
      CHECK(parse(short_way).answer.size() == response.answer.size());
    }
  }
}

TEST_CASE("an answer that is cut short is a miss that leaves a query in the reply's buffer as it was") {
  for (const Message& response :
       {Message{"a. A", addresses("a.", 2)}, Message{"a. TXT", {"a. 300 TXT one", "a. 300 TXT two"}},
        Message{"a. A", {"a. 300 CNAME b.", "b. 300 A 192.0.2.1"}}}) {
    TestCache cache;
    const Time now = current_time();
    dns::Encoder encoder;
    const dns::Encoded& encoded = encoder.encode(response_of(response), dns::DnssecLevel::dnssec, {}, now);
    cache::Handle& handle = cache.answers().handle();
    const Bytes cut = encoded.value.first(encoded.value.size() - 1);
    REQUIRE(handle.insert({dns::Key(encoded.query, {}).bytes(), cut, encoded.discard_at}, handle.epoch()));
    REQUIRE(handle.flush(kTimeout));

    Wire buffer = query_of({.question = response.question});
    dns::Lookup lookup{.out_holds_query = true};
    REQUIRE(dns::parse_query(buffer, lookup.query) == dns::Rcode::noerror);
    buffer.resize(dns::kClassicUdpBytes);
    const Wire before = buffer;
    lookup.out = buffer;
    cache.answers().answer(lookup);
    CHECK(handle.find(lookup.key.bytes(), now) != nullptr);
    CHECK(lookup.reply_bytes == 0);
    CHECK(buffer == before);
  }
}

TEST_CASE("a batch gives each query its own answer") {
  TestCache cache;
  constexpr int kCount = 100;
  const auto name = [](int i) { return "host" + std::to_string(i) + '.'; };
  std::vector<dns::Lookup> lookups(kCount);
  std::vector<Wire> replies(kCount, Wire(512));
  for (int i = 0; i < kCount; ++i) {
    if (i % 3 != 0) cache.store({name(i) + " A", addresses(name(i), 1)});
    REQUIRE(dns::parse_query(query_of({name(i) + " A"}), lookups[i].query) == dns::Rcode::noerror);
    lookups[i].out = replies[i];
  }
  cache.answers().answer(lookups, current_time());
  for (int i = 0; i < kCount; ++i) {
    REQUIRE((lookups[i].reply_bytes != 0) == (i % 3 != 0));
    if (i % 3 != 0) CHECK(parse(Bytes(replies[i]).first(lookups[i].reply_bytes)).answer == addresses(name(i), 1));
  }
}

}  // namespace
}  // namespace larder::test
