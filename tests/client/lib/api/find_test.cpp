// These test the calls for a full resolver. The system tests of examples/workers.c cover client subnets and refreshing.
#include <netinet/in.h>
#include <sys/time.h>

#include <array>
#include <larder/larder.hpp>

#include "client/lib/api/fixture.hpp"

namespace api_test {
namespace {

using namespace std::chrono_literals;
using larder::Status;

constexpr std::uint16_t kTypeA = 1;
constexpr larder::Ticket kNoTicket = larder::Ticket::none;
constexpr std::chrono::milliseconds kTimeout(kTimeoutMs);

// One client's query, with its own room for a reply.
struct Asked {
  explicit Asked(const std::string& label, const larder::RequestOptions& options = {.can_wait = true})
      : query(query_for(label)), request(query, room, options) {}
  Asked(const Asked&) = delete;

  [[nodiscard]] unsigned rcode() const { return request.reply()[3] & 0x0fU; }

  Message query;
  Message room = Message(LARDER_MIN_REPLY_SIZE);
  larder::Request request;
};

// Two handles stand for two processes.
struct TwoHandles {
  TwoHandles() {
    server.start();
    attach(one);
    attach(other);
  }

  // A flush is answered after the announcement, which brings the table of open misses.
  static void attach(larder::Cache& cache, const std::string& upstreams = "192.0.2.53") {
    cache.set_upstreams(upstreams);
    wait_until([&] { return cache.maintain().empty(); });
    (void)cache.stats(kTimeout);
    cache.maintain();
  }

  void resolve(larder::Cache& cache, const std::string& label, std::uint8_t ttl = 200) const {
    Asked asked(label, {});
    REQUIRE(cache.find(asked.request) == Status::miss);
    REQUIRE(cache.finish(asked.request, response_to(asked.query, ttl)) == Status::ok);
    REQUIRE(cache.flush(kTimeout) == Status::ok);
  }

  Larderd server;
  larder::Cache one{server.directory()};
  larder::Cache other{server.directory()};
};

TEST_CASE_FIXTURE(TwoHandles, "finishing a miss writes the client's reply, and a hit gives the TTL that is left") {
  Asked miss("www");
  REQUIRE(one.find(miss.request) == Status::miss);
  CHECK(miss.request.reply().empty());
  REQUIRE(one.finish(miss.request, response_to(miss.query)) == Status::ok);
  CHECK(miss.request.stored());
  CHECK(is_reply_to(miss.request.reply(), miss.query));
  REQUIRE(one.flush(kTimeout) == Status::ok);

  Asked hit("www");
  REQUIRE(other.find(hit.request) == Status::ok);
  CHECK(is_reply_to(hit.request.reply(), hit.query));
  CHECK(hit.request.ttl().count() == ttl_of(hit.request.reply()));
  CHECK_FALSE(hit.request.is_stale());
}

TEST_CASE_FIXTURE(TwoHandles, "a handle with a budget is given a popular answer to renew, and no other handle is") {
  CHECK_THROWS_AS(one.set_option(larder::Option::prefetch_budget, 1001), std::invalid_argument);
  one.set_option(larder::Option::prefetch_budget, 30);
  resolve(one, "www", 4);
  Asked hit("www", {});
  for (int i = 0; i < 1000; ++i) other.find(hit.request);

  std::array<std::uint8_t, LARDER_MIN_REPLY_SIZE> room{};
  std::optional<larder::Request> renewal;
  wait_until([&] {
    REQUIRE_FALSE(other.renew(room));
    return (renewal = one.renew(room)).has_value();
  });
  REQUIRE(one.finish(*renewal, response_to(hit.query)) == Status::ok);
  CHECK(renewal->stored());
  REQUIRE(one.flush(kTimeout) == Status::ok);
  REQUIRE(other.find(hit.request) == Status::ok);
  CHECK(hit.request.ttl() > 100s);
}

TEST_CASE_FIXTURE(TwoHandles, "with upstream_dnssec, what a client without DO fetched serves only its own kind") {
  one.set_option(larder::Option::upstream_dnssec, 1);
  Message room(LARDER_MIN_REPLY_SIZE);
  resolve(one, "full");
  const Message query = query_for("plain");
  REQUIRE(one.store(one.answer(query, larder::Transport::udp, room).ticket(), response_to(query)) == Status::ok);
  REQUIRE(one.flush(kTimeout) == Status::ok);
  for (const char* name : {"full", "plain"}) {
    larder::Request without_do(name, kTypeA, room);
    larder::Request with_do(name, kTypeA, room, {.dnssec_ok = true});
    CHECK(one.find(without_do) == Status::ok);
    CHECK(one.find(with_do) == Status::miss);
    CHECK(other.find(without_do) == Status::miss);
  }
}

TEST_CASE_FIXTURE(TwoHandles, "a lookup by name finds what a query stored, and its miss needs no query either") {
  resolve(one, "www");
  Message room(LARDER_MIN_REPLY_SIZE);
  for (const char* name : {"www", "WWW.", "\\119ww"}) {
    larder::Request request(name, kTypeA, room);
    CHECK(other.find(request) == Status::ok);
  }
  larder::Request malformed("a..b", kTypeA, room);
  CHECK(other.find(malformed) == Status::malformed);

  larder::Request request("mail", kTypeA, room);
  REQUIRE(other.find(request) == Status::miss);
  std::array<std::uint8_t, LARDER_MIN_REPLY_SIZE> query_room{};
  const auto query = other.write_query(request, query_room);
  const Message plain = query_for("mail", 0);
  REQUIRE(query.size() > plain.size());
  CHECK(std::equal(plain.begin() + 12, plain.end(), query.begin() + 12));
  CHECK(other.finish(request, response_to(plain)) == Status::ok);
  CHECK(request.stored());
}

TEST_CASE_FIXTURE(TwoHandles, "a batch longer than the library's own fills in each request") {
  resolve(one, "www");
  Message room(LARDER_MIN_REPLY_SIZE);
  std::vector<larder::Request> requests;
  requests.reserve(150);
  for (int i = 0; i < 150; ++i) requests.emplace_back(std::array{"www", "absent", "a..b"}.at(i % 3), kTypeA, room);
  CHECK(one.find(requests) == 50);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    CHECK(requests[i].status() == std::array{Status::ok, Status::miss, Status::malformed}.at(i % 3));
  }
}

TEST_CASE_FIXTURE(TwoHandles, "a second miss waits for the first, and gets its answer") {
  Asked first("www");
  Asked second("www");
  REQUIRE(one.find(first.request) == Status::miss);
  REQUIRE(other.find(second.request) == Status::wait);
  REQUIRE(one.finish(first.request, response_to(first.query)) == Status::ok);
  REQUIRE(one.flush(kTimeout) == Status::ok);
  REQUIRE(other.poll(second.request) == Status::ok);
  CHECK(is_reply_to(second.request.reply(), second.query));
}

TEST_CASE_FIXTURE(TwoHandles,
                  "a holder that fails or may store nothing releases the others, who then never wait again") {
  const Message query = query_for("www");
  for (const Message& response : {Message(), response_to(query, 0)}) {
    Asked first("www");
    std::array<Asked, 2> waiters{Asked("www"), Asked("www")};
    REQUIRE(one.find(first.request) == Status::miss);
    for (Asked& each : waiters) REQUIRE(other.find(each.request) == Status::wait);
    REQUIRE(one.finish(first.request, response) == Status::ok);
    CHECK(first.request.failed() == response.empty());
    CHECK(first.rcode() == (response.empty() ? 2 : 0));
    for (Asked& each : waiters) CHECK(other.poll(each.request) == Status::miss);
    for (Asked& each : waiters) other.finish(each.request, {});
  }
}

TEST_CASE_FIXTURE(TwoHandles, "a holder that never finishes costs the others one bounded wait") {
  Asked first("www");
  Asked second("www");
  REQUIRE(one.find(first.request) == Status::miss);
  REQUIRE(other.find(second.request) == Status::wait);
  std::this_thread::sleep_for(600ms);
  CHECK(other.poll(second.request) == Status::miss);
}

TEST_CASE_FIXTURE(TwoHandles, "misses are merged only for the same tag and upstreams, and not across a purge") {
  Asked first("www");
  one.set_upstreams("192.0.2.53, 192.0.2.54:53");
  REQUIRE(one.find(first.request) == Status::miss);
  const auto second_miss = [&](const larder::RequestOptions& options = {.can_wait = true}) {
    Asked second("www", options);
    return other.find(second.request);
  };
  CHECK(second_miss() == Status::miss);
  other.set_upstreams("192.0.2.54 192.0.2.53");
  CHECK(second_miss() == Status::wait);
  CHECK(second_miss({}) == Status::miss);
  other.set_tag("office");
  CHECK(second_miss() == Status::miss);
  other.set_tag("");
  other.purge("www", kTimeout);
  CHECK(second_miss() == Status::miss);
}

TEST_CASE_FIXTURE(TwoHandles, "with no larderd, nobody waits") {
  server.kill();
  for (larder::Cache* cache : {&one, &other}) {
    wait_until([&] { return !cache->maintain().empty(); });
    Asked asked("www");
    CHECK(cache->find(asked.request) == Status::miss);
  }
}

TEST_CASE_FIXTURE(TwoHandles, "an answer that was in flight during a purge reaches its client and not the cache") {
  Asked asked("www");
  REQUIRE(one.find(asked.request) == Status::miss);
  other.purge("www", kTimeout);
  REQUIRE(one.finish(asked.request, response_to(asked.query)) == Status::ok);
  REQUIRE(one.flush(kTimeout) == Status::ok);
  Asked again("www", {});
  CHECK(one.find(again.request) == Status::miss);
}

TEST_CASE_FIXTURE(TwoHandles, "a response to another question leaves the miss open, and another tag cannot finish it") {
  Asked asked("www");
  REQUIRE(one.find(asked.request) == Status::miss);
  CHECK(one.finish(asked.request, response_to(query_for("mail"))) == Status::malformed);
  other.set_tag("office");
  CHECK(other.finish(asked.request, response_to(asked.query)) == Status::bad_argument);
  other.set_tag("");
  CHECK(other.finish(asked.request, response_to(asked.query)) == Status::ok);
}

TEST_CASE_FIXTURE(TwoHandles, "a writer keeps the stale copy that another handle wants, and does not serve it itself") {
  other.set_option(larder::Option::serve_stale, 3600);
  attach(other);
  resolve(one, "www", 1);
  std::this_thread::sleep_for(1100ms);

  Asked refused("www", {.accept_stale = true});
  CHECK(one.find(refused.request) == Status::miss);
  CHECK_FALSE(refused.request.has_stale());

  Asked accepted("www", {.accept_stale = true, .can_refresh = true});
  REQUIRE(other.find(accepted.request) == Status::ok);
  CHECK(accepted.request.is_stale());
  CHECK(accepted.request.should_refresh());
  CHECK(ttl_of(accepted.request.reply()) == 30);

  Asked failed("www");
  REQUIRE(other.find(failed.request) == Status::miss);
  CHECK(failed.request.has_stale());
  REQUIRE(other.finish(failed.request, {}) == Status::ok);
  CHECK(failed.request.is_stale());
  CHECK(failed.rcode() == 0);
}

TEST_CASE_FIXTURE(TwoHandles, "a reply in its query's buffer leaves the refresh to a request that can make it") {
  one.set_option(larder::Option::serve_stale, 3600);
  resolve(one, "www", 1);
  std::this_thread::sleep_for(1100ms);
  Message buffer = query_for("www");
  const std::size_t size = buffer.size();
  buffer.resize(LARDER_MIN_REPLY_SIZE);
  larder::Request in_place({buffer.data(), size}, buffer, {.accept_stale = true, .can_refresh = true});
  REQUIRE(one.find(in_place) == Status::ok);
  CHECK_FALSE(in_place.should_refresh());
  Asked apart("www", {.accept_stale = true, .can_refresh = true});
  REQUIRE(one.find(apart.request) == Status::ok);
  CHECK(apart.request.should_refresh());
}

TEST_CASE_FIXTURE(TwoHandles, "a waiter keeps its own subnet though the caller reuses the client's address") {
  one.set_option(larder::Option::client_subnets, 1);
  sockaddr_in address{AF_INET, 0, {htonl(0xcb007101)}};
  const larder::RequestOptions options{.can_wait = true, .client = reinterpret_cast<const sockaddr*>(&address)};
  Asked refused("www", options);
  REQUIRE(one.find(refused.request) == Status::miss);
  // A bare REFUSED has the question asked again, and its answer is then stored for this subnet alone.
  REQUIRE(one.finish(refused.request, Message{0, 0, 0x81, 5, 0, 0, 0, 0, 0, 0, 0, 0}) == Status::miss);
  REQUIRE(one.finish(refused.request, response_to(refused.query)) == Status::ok);
  REQUIRE(one.flush(kTimeout) == Status::ok);

  address.sin_addr.s_addr = htonl(0xc6336401);
  Asked first("www", options);
  Asked second("www", options);
  REQUIRE(one.find(first.request) == Status::miss);
  REQUIRE(one.find(second.request) == Status::wait);
  address.sin_addr.s_addr = htonl(0xcb007101);
  CHECK(one.poll(second.request) != Status::ok);
  Asked hit("www", options);
  CHECK(one.find(hit.request) == Status::ok);
}

TEST_CASE_FIXTURE(TwoHandles, "a value that was fetched before a purge is not kept") {
  const larder::Ticket before = one.get("keys", "k").ticket;
  const std::string command = std::string(LARDER) + " purge --space keys --dir " + server.directory();
  REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor): the words are the test's own.
  for (const larder::Ticket ticket : {before, one.get("keys", "k").ticket}) {
    REQUIRE(one.put(ticket, "keys", "k", {}, 100s) == Status::ok);
    REQUIRE(one.flush(kTimeout) == Status::ok);
    CHECK(one.get("keys", "k").hit() == (ticket != before));
  }
}

TEST_CASE_FIXTURE(TwoHandles, "a periodic signal does not keep a request from timing out") {
  server.pause();
  const auto old_handler = std::signal(SIGALRM, [](int) {});
  const itimerval often{{0, 5000}, {0, 5000}};
  const itimerval never{};
  setitimer(ITIMER_REAL, &often, nullptr);
  CHECK_THROWS_AS((void)one.stats(100ms), std::runtime_error);
  setitimer(ITIMER_REAL, &never, nullptr);
  std::signal(SIGALRM, old_handler);
}

TEST_CASE("a struct from a later header is taken only if this version understands all that is set in it") {
  struct {
    larder_request known;
    std::uint64_t later;
  } request{};
  struct {
    larder_result known;
    std::uint64_t later;
  } result{{.size = sizeof result}, 7};
  Message room(LARDER_MIN_REPLY_SIZE);
  request.known = {.size = sizeof request, .name = "www", .type = kTypeA};
  request.known.reply = room.data();
  request.known.reply_capacity = room.size();
  const Larderd server;
  larder_cache* cache = nullptr;
  REQUIRE(larder_open(server.directory().c_str(), &cache) == LARDER_OK);

  CHECK(larder_find(cache, &request.known, &result.known) == LARDER_MISS);
  CHECK(result.later == 0);
  request.later = 1;
  CHECK(larder_find(cache, &request.known, &result.known) == LARDER_BAD_ARGUMENT);
  request.later = 0;
  request.known.flags = 1U << 20;
  CHECK(larder_find(cache, &request.known, &result.known) == LARDER_BAD_ARGUMENT);
  request.known.flags = 0;
  result.known.size = 0;
  result.known.status = LARDER_OK;
  CHECK(larder_find(cache, &request.known, &result.known) == LARDER_BAD_ARGUMENT);
  CHECK(result.known.status == LARDER_BAD_ARGUMENT);
  larder_close(cache);
}

TEST_CASE_FIXTURE(TwoHandles, "a value is read back from its own space, until it is erased or its TTL ends") {
  const Message bytes{1, 0, 2};
  const std::string key("a\0b", 3);
  REQUIRE(one.put(kNoTicket, "keys", key, bytes, 100s) == Status::ok);
  REQUIRE(one.put(kNoTicket, "keys", "brief", {}, 1s) == Status::ok);
  REQUIRE(one.flush(kTimeout) == Status::ok);
  const larder::Value value = other.get("keys", key);
  CHECK(Message(value.bytes.begin(), value.bytes.end()) == bytes);
  CHECK(value.ttl > 60s);
  CHECK_FALSE(other.get("key", "s" + key).hit());
  CHECK_FALSE(other.get("keys", "a").hit());

  REQUIRE(one.erase("keys", key) == Status::ok);
  REQUIRE(one.flush(kTimeout) == Status::ok);
  CHECK_FALSE(other.get("keys", key).hit());
  wait_until([&] { return !other.get("keys", "brief").hit(); });
}

TEST_CASE_FIXTURE(TwoHandles, "a value may be as large as the limits, and no larger") {
  const std::string space(64, 's');
  const std::string key(LARDER_MAX_KEY_SIZE, 'k');
  const Message bytes(LARDER_MAX_VALUE_SIZE, 7);
  REQUIRE(one.put(kNoTicket, space.c_str(), key, bytes, 7 * 24h) == Status::ok);
  REQUIRE(one.flush(kTimeout) == Status::ok);
  CHECK(other.get(space.c_str(), key).bytes.size() == bytes.size());

  CHECK(one.put(kNoTicket, (space + "s").c_str(), key, bytes, 1s) == Status::bad_argument);
  CHECK(one.put(kNoTicket, "", key, bytes, 1s) == Status::bad_argument);
  CHECK(one.put(kNoTicket, "keys", key + "k", bytes, 1s) == Status::bad_argument);
  CHECK(one.put(kNoTicket, "keys", key, Message(bytes.size() + 1), 1s) == Status::bad_argument);
  CHECK(one.put(kNoTicket, "keys", key, bytes, 0s) == Status::bad_argument);
  CHECK(one.put(kNoTicket, "keys", key, bytes, 7 * 24h + 1s) == Status::bad_argument);
}

TEST_CASE_FIXTURE(TwoHandles, "statistics count what was done, and a purge removes a name or a subtree but no value") {
  for (const char* label : {"www", "mail", "ftp"}) resolve(one, label);
  REQUIRE(one.put(kNoTicket, "keys", "www", {}, 100s) == Status::ok);
  REQUIRE(one.flush(kTimeout) == Status::ok);
  const larder::Stats stats = other.stats(kTimeout);
  CHECK(stats.clients == 2);
  CHECK(stats.entries == 4);
  CHECK(stats.misses == 3);
  CHECK(stats.inserts == 4);

  CHECK(other.purge(".", kTimeout) == 0);
  CHECK(other.purge("WWW", kTimeout) == 1);
  CHECK(other.purge_subtree(".", kTimeout) == 2);
  CHECK(other.stats(kTimeout).purged == 3);
  CHECK(other.get("keys", "www").hit());
}

TEST_CASE_FIXTURE(TwoHandles, "a request that fails names its cause") {
  using doctest::Contains;
  CHECK_THROWS_WITH_AS(one.purge("a..b", kTimeout), Contains("empty label"), std::invalid_argument);
  server.pause();
  CHECK_THROWS_WITH_AS(one.purge("www", 50ms), Contains("larderd"), std::runtime_error);
  server.kill();
  CHECK_THROWS_WITH_AS((void)one.stats(50ms), Contains("larderd"), std::runtime_error);
}

TEST_CASE_FIXTURE(TwoHandles, "the 257th handle of a process is told why it is refused") {
  std::vector<larder::Cache> handles;
  for (int i = 2; i < 257; ++i) handles.emplace_back(server.directory());
  wait_until([&] { return handles.back().maintain().find("256") != std::string_view::npos; });
}

}  // namespace
}  // namespace api_test
