// Runs fetches through a StreamPool, against a simulated TCP server.
#include "client/resolver/sources/fetch.hpp"
#include "client/resolver/sources/stream_pool.hpp"
#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

// The server never answers a PTR query. A handshake takes 2 ms.
struct SimulatedServer : QuerySender {
  struct Connection final : StreamPool::Connection {
    Connection(SimulatedServer& owner, StreamPool& pool) : StreamPool::Connection(pool), server(owner) {}

    void later(Clock::time_point moment, const std::function<void()>& action) {
      server.clock.after(std::chrono::ceil<Microseconds>(moment - server.clock.now()),
                         [weak = weak_from_this(), action] {
                           if (const auto self = weak.lock(); self && self->usable()) action();
                         });
    }
    void connect() {
      free_at = server.clock.now() + 2ms;
      later(free_at, [this] { on_connected(); });
    }
    void write(const dns::Query& query) override {
      if (query.has_edns) ++server.times_sent[dns::name_text(query.name())];
      const bool hangs = query.type == dns::Type::ptr;
      is_dead |= hangs && server.answers_in_order;
      if (hangs || is_dead) return;
      const Clock::time_point done = std::max(free_at, server.clock.now()) + server.time_per_query;
      if (server.answers_in_order) free_at = done;
      later(done, [this, query] {
        on_message(response_to(query));
        if (++answered == server.closes_after) on_closed("closed");
      });
    }

    SimulatedServer& server;
    Clock::time_point free_at;
    std::size_t answered = 0;
    bool is_dead = false;
  };

  struct Question final : Fetch::Owner {
    Question(SimulatedServer& owner, dns::Type type)
        : server(owner), query(query_for("n" + std::to_string(owner.questions.size()), type)) {
      query.has_edns = true;
    }
    bool on_answer(Bytes) override {
      took = server.clock.now() - asked_at;
      return true;
    }
    void on_failure(const dns::ExtendedError&, Bytes) override {}
    void on_subnet_rejected(dns::SubnetFallback) override {}
    [[nodiscard]] bool was_repeated() const noexcept override { return false; }

    SimulatedServer& server;
    dns::Query query;
    Clock::time_point asked_at = server.clock.now();
    Clock::duration took = Clock::duration::max();
    Fetch fetch{server.clock, server, server.checker, server.routes.all()[0], query, *this};
  };

  void ask(const Upstream&, bool, Exchange& exchange, Clock::time_point) override { pool.ask(exchange); }

  std::shared_ptr<Connection> accept() {
    if (!has_descriptors) throw Error("Too many open files");
    const auto connection = std::make_shared<Connection>(*this, pool);
    connection->connect();
    opened.push_back(connection);
    return connection;
  }

  void start(std::size_t count, dns::Type type = dns::Type::a) {
    for (std::size_t i = 0; i < count; ++i) questions.emplace_front(*this, type).fetch.start();
  }
  // Asks several questions at once, and returns how long the slowest took.
  Clock::duration resolve(std::size_t count, Clock::duration patience = 100ms) {
    start(count);
    clock.advance(patience);
    return std::ranges::max_element(questions.begin(), std::next(questions.begin(), count), {}, &Question::took)->took;
  }
  [[nodiscard]] int most_times_sent() const {
    return std::ranges::max_element(times_sent, {}, [](const auto& pair) { return pair.second; })->second;
  }
  [[nodiscard]] std::size_t open() const {
    return std::ranges::count_if(opened, [](const auto& each) { return !each.expired(); });
  }

  bool answers_in_order = true;
  bool has_descriptors = true;
  Milliseconds time_per_query = 1ms;
  std::size_t closes_after = 0;
  std::map<std::string, int> times_sent;
  std::vector<std::weak_ptr<Connection>> opened;

  FakeScheduler clock;
  Routes routes{config_with({{".", {"tcp://192.0.2.1"}}}), nullptr};
  StreamPool pool{clock, [this](StreamPool&) { return accept(); }};
  HealthChecker checker{clock, *this};
  std::list<Question> questions;
};

TEST_CASE_FIXTURE(SimulatedServer, "queries are pipelined on one connection, which closes after 20 idle seconds") {
  CHECK(resolve(20) == 22ms);
  clock.advance(19s);
  CHECK(resolve(20) == 20ms);
  CHECK(opened.size() == 1);
  clock.advance(21s);
  CHECK(open() == 0);
}

TEST_CASE_FIXTURE(SimulatedServer, "no query is sent behind one that is known to hang") {
  start(1, dns::Type::ptr);
  clock.advance(60ms);
  CHECK(resolve(6) == 8ms);
  CHECK(most_times_sent() == 1);
}

TEST_CASE_FIXTURE(SimulatedServer, "queries behind one that hangs are asked again, and later ones never queue") {
  start(1, dns::Type::ptr);
  CHECK(resolve(6) == 63ms);
  clock.advance(10s);
  CHECK(open() == 1);
  start(1, dns::Type::ptr);
  CHECK(resolve(6) == 3ms);
}

TEST_CASE_FIXTURE(SimulatedServer, "a burst in which every fifth name hangs holds up no other for long") {
  for (int i = 0; i < 20; ++i) {
    start(1, dns::Type::ptr);
    start(4);
  }
  clock.advance(300ms);
  CHECK(std::ranges::count_if(questions, [](const Question& each) { return each.took < 300ms; }) == 80);
  CHECK(most_times_sent() == 2);
  clock.advance(10s);
  CHECK(open() <= 1);
}

TEST_CASE_FIXTURE(SimulatedServer, "a burst for a slow server that answers in order is spread over eight connections") {
  time_per_query = 30ms;
  CHECK(resolve(100, 1s) < 500ms);
  CHECK(opened.size() <= 1 + StreamPool::kMaxBusyConnections);
}

TEST_CASE_FIXTURE(SimulatedServer, "a server that answers out of order keeps one connection while a name hangs") {
  answers_in_order = false;
  for (int i = 0; i < 5; ++i) {
    start(1, dns::Type::ptr);
    CHECK(resolve(10, 300ms) <= 3ms);
  }
  CHECK(opened.size() == 1);
}

TEST_CASE_FIXTURE(SimulatedServer, "a connection that dies silently is replaced") {
  resolve(1);
  opened.at(0).lock()->is_dead = true;
  CHECK(resolve(1, 2s) <= 1003ms);
  CHECK(resolve(1) == 1ms);
}

TEST_CASE("a server that closes after a few queries answers a burst, and gets no query more than twice") {
  for (const std::size_t limit : {1U, 3U, 30U}) {
    SimulatedServer server;
    server.closes_after = limit;
    CHECK(server.resolve(100) < 100ms);
    CHECK(server.most_times_sent() == 2);
  }
}

TEST_CASE_FIXTURE(SimulatedServer, "a flood of names that hang opens a bounded number of connections") {
  start(300, dns::Type::ptr);
  clock.advance(3s);
  CHECK(open() == StreamPool::kMaxConnections);
  clock.advance(10s);
  CHECK(resolve(1) <= 3ms);
}

TEST_CASE_FIXTURE(SimulatedServer, "a blocked query keeps its place if no other connection can be opened") {
  time_per_query = 80ms;
  start(1);
  has_descriptors = false;
  CHECK(resolve(2, 1s) <= 242ms);
}

}  // namespace
}  // namespace larder::resolver
