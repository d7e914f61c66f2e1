#include "tests/client/lib/dns/test_cache.hpp"

namespace larder::test {
namespace {

using dns::Cacheability;

TEST_CASE("only the records that belong to the question are kept, with the aliases in order") {
  TestCache cache;
  REQUIRE(cache.store({"www.example.com. A",
                       {"host.example.net. 300 A 192.0.2.1", "bank.example.org. 300 A 192.0.2.66",
                        "cdn.example.net. 300 CNAME host.example.net.", "www.example.com. 300 CNAME cdn.example.net.",
                        "host.example.net. 300 TXT \"not asked\"", "www.example.com. 300 CH A 192.0.2.66"},
                       {"example.net. 300 NS ns.example.net.", "example.org. 300 NS evil.example.net."},
                       {"ns.example.net. 300 A 192.0.2.53", "evil.example.net. 300 A 192.0.2.66"}}) ==
          Cacheability::cacheable);
  const Message reply = cache.ask({"www.example.com. A"});
  CHECK(reply.answer == Lines{"www.example.com. 300 CNAME cdn.example.net.",
                              "cdn.example.net. 300 CNAME host.example.net.", "host.example.net. 300 A 192.0.2.1"});
  CHECK(reply.authority == Lines{"example.net. 300 NS ns.example.net."});
  CHECK(reply.additional == Lines{"ns.example.net. 300 A 192.0.2.53"});
  CHECK(cache.ask({"bank.example.org. A"}).answer == kMiss);
}

TEST_CASE("a DNAME stays before the alias that it makes, with its target spelled out") {
  TestCache cache;
  const Lines chain = {"old.example.com. 300 DNAME new.example.com.", "a.old.example.com. 300 CNAME a.new.example.com.",
                       "a.new.example.com. 300 A 192.0.2.1"};
  cache.store({"a.old.example.com. A", chain});
  CHECK(cache.ask({"a.old.example.com. A"}).answer == chain);
  CHECK(as_text(cache.ask_wire({"a.old.example.com. A"})).find("\3new\7example\3com") != std::string::npos);
}

TEST_CASE("what may not be kept has its reason") {
  TestCache cache;
  const std::string question = "www.example.com. A";
  CHECK(cache.store({question, {"www.example.com. 0 A 192.0.2.1"}}) == Cacheability::zero_ttl);
  CHECK(cache.store({question}) == Cacheability::no_soa);
  CHECK(cache.store({question, {}, {"example.com. 300 NS ns.example.com."}}) == Cacheability::referral);
  CHECK(cache.store({question, {}, {"example.com. 300 NS ns.example.com."}, {}, 0, "ra"}) == Cacheability::no_soa);
  CHECK(cache.store({question, {}, {"example.org. 300 SOA a. b. 1 2 3 4 300"}, {}, 3}) == Cacheability::no_soa);
  CHECK(cache.store({question, {"www.example.com. 300 CNAME www.example.com."}}) == Cacheability::no_soa);
  CHECK(cache.store({question, {"www.example.com. 300 A 192.0.2.1"}, {}, {}, 2}) == Cacheability::failure);
  CHECK(cache.store({question, {"www.example.com. 300 A 192.0.2.1"}, {}, {}, 16}) == Cacheability::failure);
  CHECK(cache.store({question, {"www.example.com. 300 A 192.0.2.1"}, {}, {}, 0, "tc"}) == Cacheability::truncated);
  CHECK(cache.store({"www.example.com. CH TXT", {"www.example.com. 300 CH TXT x"}}) == Cacheability::unsupported);
  CHECK(cache.store(query_of({question})) == Cacheability::unsupported);
  CHECK(cache.ask({question}).answer == kMiss);
}

TEST_CASE("a response whose records are whole is stored, however odd its end is") {
  const Message sound{"www.example.com. A", {"www.example.com. 300 A 192.0.2.1"}};
  const auto with_end = [&](const Wire& end) {
    Wire wire = response_of(sound);
    wire.resize(wire.size() - dns::kOptBytes);
    for (const std::uint8_t byte : end) wire.push_back(byte);
    return wire;
  };
  for (const Wire& end : {
           Wire{},                                                     // The OPT record is counted and missing.
           Wire{0, 0, 41, 4, 0, 0, 0, 0, 0, 0, 0, 0xc0, 0xff, 0},      // Bytes follow it.
           Wire{0xc0, 12, 0, 41, 4, 0, 0, 0, 0, 0, 0, 0},              // Its owner is not the root.
           Wire{0, 0, 41, 4, 0, 0, 0, 0, 0, 0, 5, 0, 10, 0, 8, 0xff},  // Its cookie is cut short.
       }) {
    TestCache cache;
    CHECK(cache.store(with_end(end)) == Cacheability::cacheable);
    CHECK(cache.ask({sound.question}).answer == sound.answer);
  }
  const Wire cut_subnet{0, 0, 41, 4, 0, 0, 0, 0, 0, 0, 5, 0, 8, 0, 7, 0};
  CHECK(TestCache().store(with_end(cut_subnet)) == Cacheability::malformed);
}

TEST_CASE("a response that is cut or wrong inside is malformed") {
  TestCache cache;
  for (const Message& sound :
       {Message{"www.example.com. A", {"www.example.com. 300 A 192.0.2.1"}},
        Message{"www.example.com. MX", {"www.example.com. 300 MX 1 mail.example.com."}, {kSoa}}}) {
    const Wire wire = response_of(sound);
    for (std::size_t size = 0; size < wire.size(); ++size) {
      if (size != wire.size() - dns::kOptBytes) CHECK(cache.store(Bytes(wire).first(size)) == Cacheability::malformed);
    }
  }
  const auto with_data = [](std::uint8_t type, const Wire& data) {
    Wire wire = {0, 0,    0x80, 0, 0,    1,  0, 1,    0, 0, 0, 0, 1, 'a', 0,
                 0, type, 0,    1, 0xc0, 12, 0, type, 0, 1, 0, 0, 1, 0,   0};
    wire.push_back(static_cast<std::uint8_t>(data.size()));
    for (const std::uint8_t byte : data) wire.push_back(byte);
    return wire;
  };
  CHECK(cache.store(with_data(1, {1, 2, 3})) == Cacheability::malformed);           // A short address.
  CHECK(cache.store(with_data(16, {5, 'a'})) == Cacheability::malformed);           // A string that runs over.
  CHECK(cache.store(with_data(5, {0xc0, 31})) == Cacheability::malformed);          // A pointer to itself.
  CHECK(cache.store(with_data(5, {1, 'b', 0xc0, 31})) == Cacheability::malformed);  // A loop.
  CHECK(cache.store(with_data(5, {0xc0, 12, 0})) == Cacheability::malformed);       // A byte after the name.
  CHECK(cache.store(with_data(5, {0xc0, 12})) == Cacheability::cacheable);
}

TEST_CASE("a set has its least TTL and no duplicates, and the entry ends with its first record") {
  TestCache cache;
  cache.store({"a.example.com. A", {"a.example.com. 300 A 192.0.2.1", "A.example.com. 100 A 192.0.2.1"}});
  CHECK(cache.ask({"a.example.com. A"}, 99).answer == Lines{"a.example.com. 1 A 192.0.2.1"});
  CHECK(cache.ask({"a.example.com. A"}, 100).answer == kMiss);

  cache.store({"b.example.com. A", {"b.example.com. 4294967295 CNAME a.example.com.", "a.example.com. 5 A 192.0.2.1"}});
  CHECK(cache.ask({"b.example.com. A"}, 4).answer ==
        Lines{"b.example.com. 604796 CNAME a.example.com.", "a.example.com. 1 A 192.0.2.1"});
  CHECK(cache.ask({"b.example.com. A"}, 5).answer == kMiss);
}

TEST_CASE("floors and caps apply, but no floor keeps a TTL of 0 or lengthens a denial") {
  TestCache cache({.policy = {.min_ttl = 60, .max_ttl = 600, .max_negative_ttl = 100}});
  for (const auto& [given, kept] : {std::pair{"1", "60"}, {"90", "90"}, {"9000", "600"}}) {
    cache.store({"a. A", {std::string("a. ") + given + " A 192.0.2.1"}});
    CHECK(cache.ask({"a. A"}).answer == Lines{std::string("a. ") + kept + " A 192.0.2.1"});
  }
  CHECK(cache.store({"a. A", {"a. 0 A 192.0.2.1"}}) == Cacheability::zero_ttl);
  for (const auto& [minimum, kept] : {std::pair{"2", "2"}, {"900", "100"}}) {
    cache.store({"b. A", {}, {std::string(". 300 SOA a. b. 1 2 3 4 ") + minimum}, {}, 3});
    CHECK(cache.ask({"b. A"}).authority == Lines{std::string(". ") + kept + " SOA a. b. 1 2 3 4 " + minimum});
  }
}

TEST_CASE("CD and tags keep answers apart") {
  TestCache cache;
  cache.store({.question = "a. A", .answer = {"a. 300 A 192.0.2.1"}, .flags = "cd"});
  CHECK(cache.ask({"a. A"}).answer == kMiss);
  CHECK(cache.ask({.question = "a. A", .flags = "cd"}).flags == "ra cd");
  cache.answers().set_tag("blue");
  CHECK(cache.ask({.question = "a. A", .flags = "cd"}).answer == kMiss);
  CHECK_THROWS(cache.answers().set_tag(std::string(dns::kMaxTagBytes + 1, 't')));
}

}  // namespace
}  // namespace larder::test
