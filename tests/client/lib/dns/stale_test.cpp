#include "tests/client/lib/dns/test_cache.hpp"

namespace larder::test {
namespace {

const dns::Settings kKeepStale{.policy = {.stale_seconds = 100}};
const Message kBrief{"www.example.com. A", {"www.example.com. 10 A 192.0.2.1"}};

TEST_CASE("an expired answer is served only on request, marked, and within its stale time") {
  TestCache cache(kKeepStale);
  cache.store(kBrief);
  CHECK(cache.ask_stale({kBrief.question}, 9).answer == Lines{"www.example.com. 1 A 192.0.2.1"});
  CHECK(cache.ask({kBrief.question}, 10).answer == kMiss);
  CHECK(cache.lookup.has_stale);
  const Message stale = cache.ask_stale({kBrief.question}, 109);
  CHECK(stale.answer == Lines{"www.example.com. 30 A 192.0.2.1"});
  CHECK(stale.options == Wire{0, 15, 0, 2, 0, 3});
  CHECK(cache.ask_stale({kBrief.question}, 110).answer == kMiss);

  cache.answers().configure({});
  CHECK(cache.ask_stale({kBrief.question}, 10).answer == kMiss);
}

TEST_CASE("any fresh answer ends the stale one, and no failure does") {
  TestCache cache(kKeepStale);
  for (const Message& fresh : {Message{kBrief.question, {"www.example.com. 0 A 192.0.2.2"}}, Message{kBrief.question},
                               Message{.question = kBrief.question, .rcode = 3}}) {
    cache.store(kBrief);
    cache.store({.question = kBrief.question, .rcode = 2}, 20);
    cache.store({kBrief.question, {}, {". 300 NS a.root.example."}}, 20);
    CHECK(cache.ask_stale({kBrief.question}, 20).answer != kMiss);
    cache.store(fresh, 20);
    CHECK(cache.ask_stale({kBrief.question}, 20).answer == kMiss);
  }
}

}  // namespace
}  // namespace larder::test
