#include "client/resolver/sources/fetch.hpp"

#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

// One fetch, with a record of how it ended.
struct FetchTest : Fetch::Owner {
  explicit FetchTest(const std::vector<std::string>& upstreams = {"192.0.2.1"})
      : routes(config_with({{".", upstreams}}), nullptr) {
    query.has_edns = true;
  }
  virtual ~FetchTest() = default;

  bool on_answer(Bytes) override {
    if (accepts) outcome += "answer";
    return accepts;
  }
  void on_failure(const dns::ExtendedError& error, Bytes) override { outcome += error.text; }
  void on_subnet_rejected(dns::SubnetFallback) override { outcome += "subnet rejected"; }
  [[nodiscard]] bool was_repeated() const noexcept override { return repeated; }

  FakeScheduler clock;
  FakeSender sender;
  std::vector<std::shared_ptr<FakeSender::Connection>>& sent = sender.sent;
  Routes routes;
  dns::Query query = query_for("www.example.com");
  HealthChecker checker{clock, sender};
  Fetch fetch{clock, sender, checker, routes.all()[0], query, *this};
  bool accepts = true;
  bool repeated = false;
  std::string outcome;
};

// Which upstream goes first is random now and then, so these tests assume no order.
struct TwoUpstreamsTest : FetchTest {
  TwoUpstreamsTest() : FetchTest({"192.0.2.1", "192.0.2.2"}) { fetch.start(); }
};

TEST_CASE_FIXTURE(FetchTest,
                  "a silent upstream is asked three times, a second apart, and the fetch fails after four seconds") {
  fetch.start();
  clock.advance(3999ms);
  REQUIRE(sent.size() == 3);
  CHECK(sent[1]->sent_at == kTestStart + 1s);
  CHECK(sent[2]->sent_at == kTestStart + 2s);
  CHECK(outcome.empty());
  clock.advance(1ms);
  CHECK(outcome == "no upstream answered");
}

TEST_CASE("a zone with no upstream fails at once") {
  FetchTest test(std::vector<std::string>{});
  test.fetch.start();
  CHECK(test.outcome == "no upstream is known");
}

TEST_CASE_FIXTURE(FetchTest, "a cancelled fetch sends nothing more, and never calls back") {
  fetch.start();
  fetch.cancel();
  sent.at(0)->respond();
  clock.advance(10s);
  CHECK(sent.size() == 1);
  CHECK(outcome.empty());
}

TEST_CASE_FIXTURE(FetchTest, "a late response to the first query ends the fetch, and nothing follows it") {
  fetch.start();
  clock.advance(1500ms);
  sent.at(0)->respond();
  sent.at(1)->respond();
  clock.advance(10s);
  CHECK(outcome == "answer");
  CHECK(sent.size() == 2);
}

TEST_CASE_FIXTURE(TwoUpstreamsTest, "a second upstream is asked after 400 ms of silence from the first") {
  clock.advance(399ms);
  CHECK(sent.size() == 1);
  clock.advance(1ms);
  CHECK(sent.at(1)->upstream != sent[0]->upstream);
}

TEST_CASE_FIXTURE(TwoUpstreamsTest,
                  "an error moves on to the next upstream at once, and no upstream is asked again after one") {
  sent.at(0)->respond(dns::Rcode::servfail);
  CHECK(sent.at(1)->upstream != sent[0]->upstream);
  sent[1]->respond(dns::Rcode::refused);
  CHECK(outcome == "the upstream refused");
  CHECK(sent.size() == 2);
}

TEST_CASE_FIXTURE(TwoUpstreamsTest, "an unreachable upstream is marked down, and the next is asked at once") {
  sent.at(0)->lose("Connection refused");
  CHECK(sent[0]->upstream->health->is_down());
  sent.at(1)->respond();
  CHECK(outcome == "answer");
}

TEST_CASE_FIXTURE(FetchTest,
                  "a truncated response is asked again over TCP, whose failure does not mark the upstream down") {
  fetch.start();
  sent.at(0)->respond(dns::Rcode::noerror, dns::flag::kTruncated);
  CHECK(sent.at(1)->stream);
  sent[1]->lose("Connection refused");
  sent.at(2)->lose("Connection refused");
  CHECK(outcome == "cannot reach the upstream");
  CHECK_FALSE(sent[1]->upstream->health->is_down());
}

TEST_CASE("FORMERR and NOTIMP are asked again without EDNS, once, whether or not they have an OPT record") {
  for (const dns::Rcode rcode : {dns::Rcode::formerr, dns::Rcode::notimp}) {
    for (const bool has_opt : {false, true}) {
      FetchTest test;
      test.fetch.start();
      test.sent.at(0)->query.has_edns = has_opt;
      test.sent[0]->respond(rcode);
      CHECK_FALSE(test.sent.at(1)->query.has_edns);
      test.sent[1]->respond(rcode);
      CHECK(test.outcome == "the upstream failed");
    }
  }
}

TEST_CASE_FIXTURE(FetchTest, "a SERVFAIL that has no question ends the wait") {
  fetch.start();
  Wire header = response_to(sent.at(0)->query, dns::Rcode::servfail);
  std::fill(header.begin() + 4, header.end(), 0);
  sent[0]->deliver(Bytes(header).first(dns::kHeaderBytes));
  CHECK(outcome == "the upstream failed");
}

struct StreamFetchTest : FetchTest {
  StreamFetchTest() : FetchTest({"tcp://192.0.2.1"}) { fetch.start(); }
  [[nodiscard]] bool is_down() const { return routes.upstreams()[0]->health->is_down(); }
};

TEST_CASE_FIXTURE(StreamFetchTest, "a connection that closes unanswered gets one more try, and its upstream stays up") {
  sent.at(0)->lose("closed", Exchange::Loss::unanswered);
  CHECK(sent.at(1)->is_retry);
  sent[1]->lose("closed", Exchange::Loss::unanswered);
  CHECK(outcome == "cannot reach the upstream");
  CHECK_FALSE(is_down());
  clock.advance(4s);
  CHECK(is_down());  // It answered no probe either.
}

TEST_CASE_FIXTURE(StreamFetchTest, "the second connection that cannot be made marks the upstream down") {
  sent.at(0)->lose("Connection refused");
  CHECK_FALSE(is_down());
  sent.at(1)->lose("Connection refused");
  CHECK(is_down());
}

TEST_CASE_FIXTURE(StreamFetchTest, "a query whose connections keep closing is sent four times") {
  for (std::size_t i = 0; i < 4; ++i) sent.at(i)->lose("closed", Exchange::Loss::interrupted);
  CHECK(outcome == "cannot reach the upstream");
}

TEST_CASE_FIXTURE(StreamFetchTest, "a name that hangs on a stream is sent twice") {
  clock.advance(4s);
  CHECK(sent.size() == 2);
}

TEST_CASE_FIXTURE(StreamFetchTest, "a blocked query is asked again at once, and the response to either counts") {
  sent.at(0)->block();
  sent.at(1)->block();
  CHECK(sent.size() == 2);
  CHECK(sent[1]->is_retry);
  SUBCASE("the first") { sent[0]->respond(); }
  SUBCASE("the second") {
    sent[0]->lose("closed", Exchange::Loss::unanswered);
    CHECK(sent.size() == 2);
    sent[1]->respond();
  }
  CHECK(outcome == "answer");
}

TEST_CASE_FIXTURE(FetchTest, "a refused subnet is reported as such, and not as a failure") {
  query.subnet = dns::Subnet::of(Address::parse("198.51.100.0", 53).ip(), 24);
  fetch.start();
  sent.at(0)->respond(dns::Rcode::refused);
  CHECK(outcome == "subnet rejected");
}

TEST_CASE_FIXTURE(FetchTest, "an invalid response does not keep out the real one that follows it") {
  fetch.start();
  accepts = false;
  sent.at(0)->respond();
  clock.advance(50ms);
  accepts = true;
  sent[0]->respond();
  CHECK(outcome == "answer");
}

TEST_CASE_FIXTURE(FetchTest, "a timeout sends loop probes only once the question has come in again") {
  const auto probes = [&] {
    return std::ranges::count_if(sent, [](auto& one) { return one->query.type == dns::Type::hinfo; });
  };
  fetch.start();
  clock.advance(1s);
  CHECK(probes() == 0);
  repeated = true;
  clock.advance(3s);
  CHECK(probes() == 2);
}

}  // namespace
}  // namespace larder::resolver
