#include "client/resolver/worker/responder.hpp"

#include "client/resolver/sources/upstream_source.hpp"
#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

struct FakeListener final : Listener {
  void deliver(const Client& client, Bytes reply) override {
    replies.emplace_back(client.return_path[0], rcode_of(reply));
  }
  void flush() override {}
  void retire() override {}

  using Replies = std::vector<std::pair<int, dns::Rcode>>;
  Replies replies;
};

// Holds each miss until the test passes it on.
struct FakeSource final : AnswerSource {
  void resolve(Miss& miss, MissResults& results) override {
    held.emplace_back([&] { results.pass_on(miss); });
  }
  void share(const Miss&, const dns::Stored&) override { ++shared; }
  void pass_all_on() {
    for (const auto& pass_on : std::exchange(held, {})) pass_on();
  }

  std::vector<std::function<void()>> held;
  int shared = 0;
};

// A worker with a fake listener, and a fake source before the upstreams. It has no arena, so every query misses.
struct WorkerTest {
  static Config config() {
    Config config = config_with({{"example", {"192.0.2.1"}}});
    config.cache.subnets = true;
    config.allow.add("127.0.0.1");
    return config;
  }

  void ask(std::uint8_t client, const std::string& name, const std::string& subnet = "") {
    dns::Query query = query_for(name);
    query.has_edns = true;
    if (!subnet.empty()) query.subnet = dns::Subnet::of(Address::parse(subnet, 53).ip(), 24);
    const Wire message = wire_of(query);
    Wire out(dns::kDefaultUdpBytes);
    Request request{
        {.address = Address::parse("127.0.0.1:1"), .listener = &listener, .return_path = {client}}, message, out};
    responder.respond({&request, 1});
    REQUIRE(request.deferred);
  }

  FakeScheduler clock;
  FakeSender sender;
  FakeListener listener;
  FakeSource first;
  const Setup setup{config(), nullptr};
  WorkerStatus status{};
  QueryLog log{-1, setup, status.query_log_drops};
  ReplyRecorder recorder{status, log};
  dns::AnswerCache cache{arena::CacheDir("/dev/null/no-cache"), setup.config.cache};
  UpstreamSource upstreams{clock, sender, cache};
  MissHandler misses{clock, setup, cache, {&first, &upstreams}, status, recorder};
  Responder responder{setup, cache, misses, status, recorder};
};

TEST_CASE_FIXTURE(WorkerTest,
                  "equal questions share one miss, which asks the sources in order and replies to each client") {
  ask(1, "www.example");
  ask(2, "WWW.example");
  CHECK(first.held.size() == 1);
  CHECK(sender.sent.empty());

  first.pass_all_on();
  sender.sent.at(0)->respond(dns::Rcode::nxdomain);
  CHECK(listener.replies == FakeListener::Replies{{1, dns::Rcode::nxdomain}, {2, dns::Rcode::nxdomain}});
  CHECK(first.shared == 1);
  CHECK_FALSE(misses.busy());
}

TEST_CASE_FIXTURE(WorkerTest,
                  "a question that failed gets SERVFAIL without asking any source, until the failure expires") {
  ask(1, "www.example");
  first.pass_all_on();
  clock.advance(4s);
  ask(2, "www.example");
  CHECK(listener.replies == FakeListener::Replies{{1, dns::Rcode::servfail}, {2, dns::Rcode::servfail}});
  CHECK(first.held.empty());

  clock.advance(2s);
  ask(3, "www.example");
  CHECK(first.held.size() == 1);
}

TEST_CASE_FIXTURE(WorkerTest, "a name that no upstream serves is refused") {
  ask(1, "www.other");
  CHECK(listener.replies == FakeListener::Replies{{1, dns::Rcode::refused}});
}

TEST_CASE_FIXTURE(WorkerTest,
                  "responses that lack the subnet are not used, and their misses share one query without a subnet") {
  ask(1, "www.example", "198.51.100.0");
  ask(2, "www.example", "203.0.113.0");
  first.pass_all_on();
  for (const int i : {0, 1}) {
    sender.sent.at(i)->query.subnet.reset();
    sender.sent[i]->respond();
  }
  CHECK(listener.replies.empty());
  REQUIRE(sender.sent.size() == 3);
  CHECK_FALSE(sender.sent[2]->query.subnet);

  sender.sent[2]->respond(dns::Rcode::nxdomain);
  CHECK(listener.replies == FakeListener::Replies{{1, dns::Rcode::nxdomain}, {2, dns::Rcode::nxdomain}});
  CHECK_FALSE(misses.busy());
}

}  // namespace
}  // namespace larder::resolver
