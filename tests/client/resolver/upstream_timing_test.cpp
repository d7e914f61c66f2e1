// Runs many fetches against simulated upstreams that are slow, lossy or dead.

#include "arena/support/base/random.hpp"
#include "client/resolver/sources/failure_cache.hpp"
#include "client/resolver/sources/fetch.hpp"
#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

using Delay = std::optional<Milliseconds>;  // Nothing means that no response comes.

struct SimulatedUpstreams : Fetch::Owner {
  static Config config(const std::vector<std::string>& upstreams, bool in_order) {
    Config config = config_with({{"example", upstreams}});
    config.forward.begin()->second.in_order = in_order;
    return config;
  }

  explicit SimulatedUpstreams(const std::vector<std::string>& upstreams = {"192.0.2.1"}, bool in_order = false)
      : routes(config(upstreams, in_order), nullptr) {
    sender.on_sent = [this](const std::shared_ptr<FakeSender::Connection>& sent) {
      if (const Delay delay = delay_of(*sent)) clock.after(*delay, [sent] { sent->respond(); });
    };
  }
  virtual ~SimulatedUpstreams() = default;

  bool on_answer(Bytes) override {
    answered_at = clock.now();
    return has_ended = true;
  }
  void on_failure(const dns::ExtendedError&, Bytes) override { has_ended = true; }
  void on_subnet_rejected(dns::SubnetFallback) override { has_ended = true; }
  [[nodiscard]] bool was_repeated() const noexcept override { return false; }

  // Returns how long the answer took, or nothing if the fetch failed.
  Delay resolve(dns::Type type = dns::Type::a) {
    dns::Query query = query_for("www.example", type);
    query.has_edns = true;
    const Clock::time_point start = clock.now();
    answered_at.reset();
    has_ended = false;
    Fetch fetch(clock, sender, checker, route(), query, *this);
    for (fetch.start(); !has_ended;) clock.advance(10ms);
    return answered_at ? Delay(std::chrono::duration_cast<Milliseconds>(*answered_at - start)) : std::nullopt;
  }

  [[nodiscard]] const Route& route() const { return routes.all()[0]; }
  [[nodiscard]] bool is_first(const FakeSender::Connection& sent) const {
    return sent.upstream == routes.upstreams()[0].get();
  }
  [[nodiscard]] bool is_first_down() const { return routes.upstreams()[0]->health->is_down(); }
  [[nodiscard]] std::size_t sent_to_others() const {
    return std::ranges::count_if(sender.sent, [&](const auto& sent) { return !is_first(*sent); });
  }

  // Loses a fifth of the datagrams, and returns the sorted times of 500 answers.
  std::vector<Milliseconds> resolve_with_loss() {
    FastRandom random(1);
    delay_of = [&](const auto& sent) { return sent.stream || random.next() % 5 != 0 ? Delay(20ms) : std::nullopt; };
    std::vector<Milliseconds> times(500);
    for (Milliseconds& time : times) time = resolve().value();
    std::ranges::sort(times);
    return times;
  }

  FakeScheduler clock;
  FakeSender sender;
  Routes routes;
  HealthChecker checker{clock, sender};
  std::function<Delay(const FakeSender::Connection&)> delay_of;
  std::optional<Clock::time_point> answered_at;
  bool has_ended = false;
};

Delay never_responds(const FakeSender::Connection&) { return std::nullopt; }
Delay responds_in_20ms(const FakeSender::Connection&) { return 20ms; }
Delay hangs_on_ptr(const FakeSender::Connection& sent) {
  return sent.query.type == dns::Type::ptr ? std::nullopt : Delay(20ms);
}

TEST_CASE_FIXTURE(SimulatedUpstreams, "an upstream that loses a fifth is asked again after 50 ms, and no miss fails") {
  const std::vector<Milliseconds> times = resolve_with_loss();
  CHECK(times[450] == 70ms);
  CHECK(times[487] <= 170ms);
  CHECK_FALSE(is_first_down());
}

TEST_CASE("two upstreams that each lose a fifth fail over as quickly") {
  CHECK(SimulatedUpstreams({"192.0.2.1", "192.0.2.2"}).resolve_with_loss()[450] == 70ms);
}

TEST_CASE_FIXTURE(SimulatedUpstreams, "when all three datagrams to a lossy upstream are lost, TCP is tried at 1 s") {
  resolve_with_loss();
  sender.sent.clear();
  delay_of = [](const auto& sent) { return sent.stream ? Delay(40ms) : std::nullopt; };
  CHECK(resolve() == 1040ms);
  CHECK(sender.sent.size() == 4);
}

TEST_CASE_FIXTURE(SimulatedUpstreams, "a slow name is asked once, unless the upstream has lost a query in 15 minutes") {
  resolve_with_loss();
  delay_of = responds_in_20ms;
  clock.advance(15min);
  sender.sent.clear();
  delay_of = [](const auto&) { return 900ms; };
  CHECK(resolve() == 900ms);
  CHECK(sender.sent.size() == 1);
}

TEST_CASE("a slow upstream gets one query for each miss once it is measured, and is never taken for down") {
  for (const char* upstream : {"192.0.2.1", "tls://192.0.2.1"}) {
    for (const Milliseconds latency : {1500ms, 3500ms}) {
      SimulatedUpstreams test({upstream});
      test.delay_of = [&](const auto&) {
        CHECK_FALSE(test.is_first_down());
        return latency;
      };
      CHECK(test.resolve() == latency);
      test.sender.sent.clear();
      test.sender.probes.clear();
      for (int i = 0; i < 20; ++i) CHECK(test.resolve() == latency);
      CHECK(test.sender.sent.size() == 20);
      CHECK(test.sender.probes.empty());
    }
  }
}

TEST_CASE_FIXTURE(SimulatedUpstreams, "a dead domain leaves its upstream up, since that answers probes for its zone") {
  delay_of = [&](const auto& sent) {
    CHECK_FALSE(is_first_down());
    return hangs_on_ptr(sent);
  };
  for (int i = 0; i < 5; ++i) CHECK_FALSE(resolve(dns::Type::ptr));
  CHECK(dns::name_text(sender.probes.at(0)->query.name()) == "example.");
  clock.advance(2s);
  sender.probes.clear();
  clock.advance(1min);
  CHECK(sender.probes.empty());
}

TEST_CASE_FIXTURE(SimulatedUpstreams, "three unanswered probes mark an upstream down, and a probe finds its return") {
  delay_of = never_responds;
  HealthChecker other_worker(clock, sender);
  checker.watch(*routes.upstreams()[0], route(), clock.now());
  other_worker.watch(*routes.upstreams()[0], route(), clock.now());
  clock.advance(3999ms);
  CHECK(sender.probes.size() == 3);
  CHECK_FALSE(is_first_down());
  clock.advance(1ms);
  CHECK(is_first_down());

  clock.advance(1min);
  CHECK(sender.probes.size() == 34);
  delay_of = responds_in_20ms;
  clock.advance(2020ms);
  CHECK_FALSE(is_first_down());
  CHECK(sender.sent.empty());
}

TEST_CASE("a name that fails through an outage resolves within 5 s of its end, however long it was") {
  for (Milliseconds outage = 30s; outage < 37s; outage += 250ms) {
    SimulatedUpstreams test;
    const FailureCache failures;
    test.delay_of = [&](const auto& sent) { return sent.sent_at < kTestStart + outage ? std::nullopt : Delay(20ms); };
    const Bytes key = text_bytes("question");
    for (;; test.clock.advance(100ms)) {
      if (failures.find(key, test.clock.now())) continue;
      if (test.resolve()) break;
      failures.add(key, {}, test.clock.now(), &test.route());
    }
    CHECK(test.clock.now() < kTestStart + outage + 5s);
  }
}

TEST_CASE_FIXTURE(SimulatedUpstreams, "a failure is kept longer only if the upstream has answered other names") {
  const FailureCache failures;
  const Bytes key = text_bytes("question");
  const auto fail = [&] {
    failures.add(key, {}, clock.now(), &route());
    const Clock::duration kept = failures.find(key, clock.now()).value().until - clock.now();
    clock.advance(kept);
    return kept;
  };
  delay_of = responds_in_20ms;
  CHECK(fail() == 2s);
  resolve();
  CHECK(fail() == 4s);
  CHECK(fail() == 2s);
  checker.on_unreachable(*routes.upstreams()[0], route(), "Connection refused");
  resolve();
  CHECK(fail() == 2s);
}

struct UpstreamsInOrder : SimulatedUpstreams {
  UpstreamsInOrder() : SimulatedUpstreams({"10.0.0.1", "192.0.2.1"}, true) {
    delay_of = [this](const auto& sent) { return is_first(sent) ? first(sent) : Delay(15ms); };
  }
  std::function<Delay(const FakeSender::Connection&)> first = responds_in_20ms;
};

TEST_CASE_FIXTURE(UpstreamsInOrder,
                  "in order, the first upstream gets every query, even when it is slow or loses one") {
  for (int i = 0; i < 300; ++i) resolve();
  first = [lost = false](const auto&) mutable { return std::exchange(lost, true) ? Delay(20ms) : std::nullopt; };
  CHECK(resolve() == 520ms);
  first = [](const auto&) { return 900ms; };
  CHECK(resolve() == 900ms);
  CHECK(sent_to_others() == 0);
}

TEST_CASE_FIXTURE(UpstreamsInOrder, "in order, a name that hangs goes to the next after 1 s, and other names do not") {
  first = hangs_on_ptr;
  for (int i = 0; i < 5; ++i) CHECK(resolve(dns::Type::ptr) == 1015ms);
  CHECK(resolve() == 20ms);
}

TEST_CASE_FIXTURE(UpstreamsInOrder, "in order, a first upstream that always takes 1.5 s is soon waited for") {
  first = [](const auto&) { return 1500ms; };
  for (int i = 0; i < 3; ++i) resolve();
  CHECK(resolve() == 1500ms);
}

TEST_CASE_FIXTURE(UpstreamsInOrder, "in order, a dead first upstream is skipped, and taken up again when it returns") {
  first = never_responds;
  CHECK(resolve() == 1015ms);
  clock.advance(3s);
  CHECK(resolve() == 15ms);
  first = responds_in_20ms;
  clock.advance(2020ms);
  CHECK(resolve() == 20ms);
}

TEST_CASE_FIXTURE(UpstreamsInOrder, "an upstream that ignores probes is tried with a real query after 30 s") {
  first = [](const auto& sent) { return sent.query.type == dns::Type::a ? Delay(20ms) : std::nullopt; };
  resolve(dns::Type::ptr);
  clock.advance(30s);
  CHECK(resolve() == 15ms);
  clock.advance(3s);
  CHECK(resolve() == 20ms);
  CHECK_FALSE(is_first_down());
}

}  // namespace
}  // namespace larder::resolver
