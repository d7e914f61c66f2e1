#include <fmt/core.h>

#include "client/resolver/worker/miss_handler.hpp"
#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

// A worker whose one source denies each name after a delay, except that names with "dead" in them fail after 4 s.
struct FloodTest : AnswerSource, Listener {
  static constexpr std::uint8_t kInnocent = 1;
  using Maker = std::function<std::string(int)>;

  void resolve(Miss& miss, MissResults& to) override {
    results = &to;
    ++asked;
    due.emplace(clock.now() + (is_dead(miss) ? 4000ms : latency), miss.weak());
  }
  static bool is_dead(const Miss& miss) { return as_text(miss.query.name()).find("dead") != std::string_view::npos; }

  void deliver(const Client& client, Bytes reply) override {
    ++replies;
    if (client.return_path[0] == kInnocent && rcode_of(reply) == dns::Rcode::nxdomain) ++innocent_answers;
  }
  void flush() override {}
  void retire() override {}

  void ask(const std::string& name, const std::string& client, std::uint8_t kind = 0,
           const std::optional<dns::Subnet>& subnet = std::nullopt) {
    ++queries;
    misses.add({.query = query_for(name), .subnet = subnet},
               {.address = Address::parse(client, 53), .listener = this, .return_path = {kind}});
  }

  void advance(Clock::duration time) {
    clock.advance(time);
    while (!due.empty() && due.begin()->first <= clock.now()) {
      const std::shared_ptr<Miss> miss = due.extract(due.begin()).mapped().lock();
      if (miss && is_dead(*miss)) {
        results->fail(*miss, {});
      } else if (miss) {
        const Wire response = response_to(miss->query, dns::Rcode::nxdomain);
        const Time now = clock.cache_time();
        results->answer(*miss, cache.store(miss->ticket, response, now), response, now, ReplySource::upstream);
      }
    }
    misses.flush();
  }

  // Floods until the table is full, and for 2 s more. In those 2 s, 192.0.2.7 asks 200 innocent names. Returns how many
  // of them were answered.
  int flood(int per_second, const Maker& name, const Maker& client, const Maker& innocent_name) {
    for (int sent = 0, innocent = 0; innocent < 200; advance(10ms)) {
      for (int i = 0; i < per_second / 100; ++i, ++sent) ask(name(sent), client(sent));
      if (status.overloads.get() != 0) ask(innocent_name(innocent++), "192.0.2.7", kInnocent);
      REQUIRE(status.pending_misses.get() <= PendingQueries::kMaxPending);
    }
    advance(4s);
    CHECK(replies == queries);
    CHECK_FALSE(misses.busy());
    return innocent_answers;
  }

  static Maker numbered(const std::string& pattern, int count = 1'000'000) {
    return [=](int number) { return fmt::format(fmt::runtime(pattern), number % count); };
  }

  Milliseconds latency{100};
  std::multimap<Clock::time_point, std::weak_ptr<Miss>> due;
  MissResults* results = nullptr;
  int queries = 0, asked = 0, replies = 0, innocent_answers = 0;

  FakeScheduler clock;
  const Setup setup{config_with({{".", {"192.0.2.1"}}, {"lan", {"192.0.2.2"}}}), nullptr};
  WorkerStatus status{};
  QueryLog log{-1, setup, status.query_log_drops};
  ReplyRecorder recorder{status, log};
  dns::AnswerCache cache{arena::CacheDir("/dev/null/no-cache"), setup.config.cache};
  MissHandler misses{clock, setup, cache, {this}, status, recorder};
};

TEST_CASE_FIXTURE(FloodTest, "a flood below a dead zone costs other names nothing, and is kept from the upstream") {
  latency = 1500ms;
  int rate = 5000;
  Maker name = numbered("r{}.dead.example.com"), client = numbered("192.0.2.66");
  SUBCASE("from one client") {}
  SUBCASE("at a rate that barely fills the table") { rate = 1500; }
  SUBCASE("from many clients") { client = numbered("2001:db8::{:x}", 60000); }
  SUBCASE("from the client that asks the other names") { client = numbered("192.0.2.7"); }
  SUBCASE("below random labels") { name = numbered("www.r{}.dead.example.com"); }
  SUBCASE("below a forwarded top-level domain") { name = numbered("dead{}.lan"); }
  SUBCASE("below twenty zones") {
    name = [](int number) { return fmt::format("r{}.dead{}.com", number, number % 20); };
    latency = 500ms;
  }
  CHECK(flood(rate, name, client, numbered("n{}.example.com")) == 200);
  CHECK(asked < 4096 * 2);
}

TEST_CASE_FIXTURE(FloodTest, "one client's flood leaves room for another client in the same zone") {
  latency = 1500ms;
  CHECK(flood(5000, numbered("dead{}.example.com"), numbered("192.0.2.66"), numbered("n{}.example.com")) == 200);
}

TEST_CASE_FIXTURE(FloodTest, "a flood of dead domains leaves time for the other domains of the same client") {
  CHECK(flood(5000, numbered("dead{}.com"), numbered("192.0.2.7"), numbered("n{}.com")) == 200);
}

TEST_CASE_FIXTURE(FloodTest, "when all queries are slow and too many, some still wait long enough") {
  latency = 1500ms;
  for (int sent = 0; sent < 10000; advance(10ms)) {
    for (int i = 0; i < 50; ++i) ask(fmt::format("n{}.com", sent++), "192.0.2.7", kInnocent);
  }
  CHECK(status.overloads.get() > 1000);
  CHECK(innocent_answers > 700);
}

TEST_CASE_FIXTURE(FloodTest, "a miss that has given way is not remembered as a failure") {
  for (int i = 0; i < 4096; ++i) {
    ask(fmt::format("r{}.dead.example", i), "192.0.2.66");
    clock.advance(1us);
  }
  ask("www.example", "192.0.2.7");
  CHECK(replies == 1);
  advance(latency);
  ask("r1024.dead.example", "192.0.2.66");
  CHECK(asked == 4098);
}

TEST_CASE_FIXTURE(FloodTest, "a refresh starts once, leaves a quarter of the table, and is not for a local name") {
  const auto refresh = [&](const std::string& name) { return misses.refresh(query_for(name), std::nullopt, 1); };
  CHECK(refresh("dead.example"));
  CHECK_FALSE(refresh("dead.example"));
  advance(4s);
  CHECK_FALSE(refresh("dead.example"));
  CHECK_FALSE(refresh("hidden.onion"));
  int started = 0;
  while (refresh(fmt::format("n{}.example", started))) ++started;
  CHECK(started == 3072);
}

}  // namespace
}  // namespace larder::resolver
