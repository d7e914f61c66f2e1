#include <array>
#include <larder/larder.hpp>

#include "client/lib/api/fixture.hpp"

namespace api_test {
namespace {

using larder::Status;
using larder::Transport;

struct Wrapped {
  Wrapped() {
    server.start();
    wait_until([&] { return cache.maintain().empty(); });
  }

  void resolve(const std::string& label) {
    const larder::Lookup miss = ask(cache, label);
    REQUIRE(miss.status() == Status::miss);
    CHECK(miss.reply().empty());
    REQUIRE(cache.store(miss.ticket(), response_to(query_for(label))) == Status::ok);
    REQUIRE(cache.flush(std::chrono::milliseconds(kTimeoutMs)) == Status::ok);
  }

  larder::Lookup ask(larder::Cache& handle, const std::string& label) {
    return handle.answer(query_for(label), Transport::udp, room);
  }

  Larderd server;
  larder::Cache cache{server.directory()};
  std::array<std::uint8_t, LARDER_MIN_REPLY_SIZE> room{};
};

TEST_CASE_FIXTURE(Wrapped, "an answer outlives the handle that stored it, and a handle can be moved") {
  resolve("www");
  cache = larder::Cache(server.directory());
  larder::Cache moved = std::move(cache);
  CHECK(is_reply_to(ask(moved, "www").reply(), query_for("www")));
}

TEST_CASE_FIXTURE(Wrapped, "a batch fills in each of its lookups") {
  resolve("www");
  const Message absent = query_for("absent");
  const Message present = query_for("www");
  Message other_room(LARDER_MIN_REPLY_SIZE);
  std::array<larder::Lookup, 2> lookups{{{absent, Transport::udp, other_room}, {present, Transport::tcp, room}}};
  CHECK_FALSE(lookups[1].hit());

  CHECK(cache.answer(lookups) == 1);
  CHECK(lookups[0].ticket() != larder::Ticket::none);
  CHECK(is_reply_to(lookups[1].reply(), present));
}

TEST_CASE_FIXTURE(Wrapped, "a tag keeps answers apart, and an option caps their TTL") {
  cache.set_tag("office");
  cache.set_option(larder::Option::max_ttl, 100);
  resolve("www");
  const larder::Lookup lookup = ask(cache, "www");
  REQUIRE(lookup.hit());
  CHECK(ttl_of(lookup.reply()) <= 100);
  cache.set_tag("");
  CHECK_FALSE(ask(cache, "www").hit());
}

TEST_CASE_FIXTURE(Wrapped, "a bad setting throws") {
  CHECK_THROWS_AS(cache.set_tag(std::string(65, 't')), std::invalid_argument);
  CHECK_THROWS_AS(cache.set_tag(std::string("a\0b", 3)), std::invalid_argument);
  CHECK_THROWS_AS(cache.set_option(larder::Option::max_udp_size, 1), std::invalid_argument);
}

TEST_CASE("the library names its version and its statuses") {
  CHECK(std::string(larder::version()) == VERSION);
  CHECK(std::string(larder::to_text(Status::no_memory)) == "out of memory");
}

}  // namespace
}  // namespace api_test
