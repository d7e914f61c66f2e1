#include "tests/client/lib/dns/test_cache.hpp"

namespace larder::test {
namespace {

dns::Subnet subnet(std::uint8_t second, std::uint8_t third, unsigned length = 24) {
  return dns::Subnet::of(Wire{198, second, third, 0}, length);
}

Wire option(const dns::Subnet& source, std::uint8_t scope = 0) {
  Wire bytes(dns::SubnetOption{source}.size());
  dns::SubnetOption{source, scope}.write(bytes.data());
  return bytes;
}

// Answers are told apart by a text.
class SubnetCache : public TestCache {
 public:
  explicit SubnetCache(dns::Settings settings = {.subnets = true}) : TestCache(std::move(settings)) {}

  dns::Cacheability learn(const dns::Subnet& source, std::uint8_t scope, const std::string& text, Seconds at = 0,
                          Seconds ttl = 300) {
    return store(ticket_for(source), response(source, scope, text, ttl), at);
  }
  std::string seen_from(const dns::Subnet& source, Seconds at = 0) {
    const std::string line = ask_stale({.question = "a. TXT", .options = option(source)}, at).answer.at(0);
    return line == "miss" ? line : line.substr(line.find('"') + 1, line.size() - line.find('"') - 2);
  }
  dns::Ticket ticket_for(const dns::Subnet& source) { return {.epoch = answers().handle().epoch(), .subnet = source}; }
  static Message response(const dns::Subnet& source, std::uint8_t scope, const std::string& text, Seconds ttl = 300) {
    return {.question = "a. TXT",
            .answer = {"a. " + std::to_string(ttl) + " TXT " + text},
            .options = option(source, scope)};
  }
};

TEST_CASE("an answer serves its whole scope and nothing outside it, the longest scope first") {
  SubnetCache cache;
  cache.learn(subnet(18, 0), 20, "wide");
  cache.learn(subnet(18, 5), 24, "narrow");
  CHECK(cache.seen_from(subnet(18, 15)) == "wide");
  CHECK(cache.seen_from(subnet(18, 5)) == "narrow");
  CHECK(cache.seen_from(subnet(18, 16)) == "miss");
  CHECK(cache.seen_from(subnet(18, 0, 16)) == "miss");
  CHECK(cache.seen_from(subnet(0, 0, 0)) == "miss");
  CHECK(cache.ask({.question = "a. TXT", .options = option(subnet(18, 15))}).options == option(subnet(18, 15), 20));

  cache.learn(subnet(19, 0), 0, "all");
  CHECK(cache.seen_from(subnet(18, 16)) == "all");
  CHECK(cache.seen_from(dns::Subnet::of(Wire(16, 0x20), 56)) == "all");
  CHECK(cache.seen_from(subnet(0, 0, 0)) == "all");
  CHECK(cache.seen_from(subnet(18, 5)) == "narrow");
}

TEST_CASE("a client that is known by its address gets its subnet's answer, and no option") {
  SubnetCache cache;
  cache.learn(subnet(18, 0), 20, "near");
  cache.learn(subnet(19, 0), 0, "all");
  for (const auto& [source, text] : {std::pair(subnet(18, 1), "near"), std::pair(subnet(20, 0), "all")}) {
    const Message told = cache.ask({.question = "a. TXT", .options = option(source)}, 7);
    REQUIRE(told.answer.at(0).find(text) != std::string::npos);

    Wire out(dns::kDefaultUdpBytes);
    cache.lookup.query.subnet.reset();
    cache.lookup.out = out;
    cache.answers().answer({&cache.lookup, 1}, cache.lookup.expires_at - 293);
    out.resize(cache.lookup.reply_bytes);
    CHECK(parse(out).answer == told.answer);
    CHECK(parse(out).options.empty());
  }
}

TEST_CASE("an answer for source /0 goes to no subnet") {
  SubnetCache cache;
  cache.learn(subnet(0, 0, 0), 0, "private");
  CHECK(cache.seen_from(subnet(0, 0, 0)) == "private");
  CHECK(cache.seen_from(subnet(18, 0)) == "miss");
}

TEST_CASE("a scope longer than a short source serves that very source alone") {
  SubnetCache cache;
  cache.learn(subnet(18, 0, 16), 24, "short");
  CHECK(cache.seen_from(subnet(18, 0, 16)) == "short");
  CHECK(cache.ask({.question = "a. TXT", .options = option(subnet(18, 0, 16))}).options ==
        option(subnet(18, 0, 16), 32));
  CHECK(cache.seen_from(subnet(18, 0)) == "miss");
  cache.learn(subnet(19, 0), 32, "longest");
  CHECK(cache.seen_from(subnet(19, 0)) == "longest");
}

TEST_CASE("a response for another subnet is not cached") {
  SubnetCache cache;
  CHECK(cache.store(cache.ticket_for(subnet(18, 0)), SubnetCache::response(subnet(18, 1), 24, "x")) ==
        dns::Cacheability::malformed);
  CHECK(cache.store({cache.answers().handle().epoch()}, SubnetCache::response(subnet(18, 1), 24, "x")) ==
        dns::Cacheability::malformed);
  CHECK(cache.seen_from(subnet(18, 1)) == "miss");
}

TEST_CASE("a name has only so many subnets, even when the server lags, and expired ones make room") {
  SubnetCache cache({.subnets = true, .max_subnets = 3});
  cache.server().process().pause();
  for (std::uint8_t i = 0; i < 6; ++i) {
    const Wire response = response_of(SubnetCache::response(subnet(18, i), 24, "x"));
    CHECK(cache.answers().store(cache.ticket_for(subnet(18, i)), response, current_time() + 1000).queued == (i < 3));
  }
  cache.server().process().resume();
  cache.learn(subnet(18, 9), 24, "refused");
  CHECK(cache.seen_from(subnet(18, 0)) == "x");
  CHECK(cache.seen_from(subnet(18, 9)) == "miss");
  cache.learn(subnet(18, 9), 24, "later", 400);
  CHECK(cache.seen_from(subnet(18, 9), 400) == "later");
}

TEST_CASE("a fresh answer ends the entries that would hide it or come back stale") {
  SubnetCache cache({.policy = {.stale_seconds = 1000}, .subnets = true});
  cache.learn(subnet(18, 0), 24, "narrow");
  cache.learn(subnet(18, 0), 16, "wide", 1);
  CHECK(cache.seen_from(subnet(18, 0), 1) == "wide");
  CHECK(cache.seen_from(subnet(18, 0), 400) == "wide");
  cache.learn(subnet(18, 0), 24, "gone", 400, 0);
  CHECK(cache.seen_from(subnet(18, 0), 400) == "miss");
}

}  // namespace
}  // namespace larder::test
