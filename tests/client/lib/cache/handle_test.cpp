#include "client/lib/cache/handle.hpp"

#include <doctest/doctest.h>

#include "client/lib/cache/admin.hpp"
#include "tests/support/larderd.hpp"

namespace larder::cache {
namespace {

using namespace std::chrono_literals;
using test::kTimeout;
using test::Larderd;

bool put(Handle& handle, const std::string& key, const std::string& value = "value") {
  return handle.insert({text_bytes(key), text_bytes(value), kLastTime}, handle.epoch());
}

std::string get(Handle& handle, const std::string& key, Time now = current_time()) {
  const arena::Entry* entry = handle.find(text_bytes(key), now);
  return entry ? std::string(as_text(entry->value())) : "miss";
}

TEST_CASE("what one handle flushes another finds, until its last second") {
  Larderd server;
  Handle writer(server.directory());
  Handle reader(server.directory());
  const Time end = current_time() + 300;
  REQUIRE(writer.insert({text_bytes("key"), text_bytes("value"), end}, writer.epoch()));
  REQUIRE(writer.flush(kTimeout));
  CHECK(get(reader, "key", end - 1) == "value");
  CHECK(get(reader, "key", end) == "miss");
  CHECK(reader.arena() == writer.arena());

  REQUIRE(writer.insert_if_absent({text_bytes("key"), text_bytes("other"), end}, writer.epoch()));
  REQUIRE(writer.flush(kTimeout));
  CHECK(get(reader, "key") == "value");
  REQUIRE(writer.erase(text_bytes("key")));
  REQUIRE(writer.flush(kTimeout));
  CHECK(get(reader, "key") == "miss");
}

TEST_CASE("a handle works before the server, through its death and after its return") {
  Larderd server(Larderd::Start::later);
  Handle handle(server.directory());
  CHECK_FALSE(put(handle, "early"));
  CHECK(handle.last_error().find("start larderd") != std::string::npos);

  server.start();
  handle.maintain();
  REQUIRE(put(handle, "first"));
  REQUIRE(handle.flush(kTimeout));
  CHECK(handle.last_error().empty());

  server.kill();
  CHECK(get(handle, "first") == "value");
  CHECK(put(handle, "meanwhile"));
  CHECK_FALSE(handle.flush(100ms));
  CHECK(handle.last_error().find("not running") != std::string::npos);

  server.start();
  REQUIRE(handle.flush(kTimeout));
  CHECK(get(handle, "first") == "value");
  CHECK(get(handle, "meanwhile") == "value");
}

TEST_CASE("a stopped server makes a full ring drop and count, and blocks nothing") {
  Larderd server;
  Handle handle(server.directory());
  server.process().pause();
  std::uint64_t queued = 0;
  for (int i = 0; i < 10000; ++i) queued += put(handle, std::to_string(i), std::string(200, 'v')) ? 1 : 0;
  handle.flush_briefly();
  CHECK(queued > 1000);
  CHECK(queued < 10000);

  server.process().resume();
  REQUIRE(handle.flush(kTimeout));
  const std::vector<arena::AnnouncedClient> clients = Admin(server.directory(), kTimeout).clients();
  REQUIRE(clients.size() == 1);
  CHECK(clients[0].status.pid == static_cast<unsigned>(getpid()));
  CHECK(handle.arena()->header().count(arena::Counter::inserts) == queued);
  CHECK(handle.arena()->header().count(arena::Counter::dropped_inserts) == 10000 - queued);
}

TEST_CASE("a forked child gets a ring of its own") {
  Larderd server;
  Handle handle(server.directory());
  server.process().pause();
  REQUIRE(put(handle, "before"));
  CHECK(test::Child([&] { return put(handle, "child") ? 0 : 1; }).wait() == 0);
  REQUIRE(put(handle, "after"));
  server.process().resume();
  const auto deadline = std::chrono::steady_clock::now() + kTimeout;
  while (get(handle, "child") == "miss" && std::chrono::steady_clock::now() < deadline) sched_yield();
  REQUIRE(handle.flush(kTimeout));
  for (const char* key : {"before", "child", "after"}) CHECK(get(handle, key) == "value");
}

TEST_CASE("heat is the logarithm of the hits, and the first hit always counts") {
  Larderd server;
  Handle handle(server.directory());
  const Bytes key = text_bytes("key");
  const auto heat_after = [&](int hits) {
    for (int i = 0; i < hits; ++i) {
      REQUIRE(handle.find(key, 0));
      handle.count_hit(handle.hash(key));
      if (i % 1000 == 0) REQUIRE(handle.flush(kTimeout));
    }
    REQUIRE(handle.flush(kTimeout));
    return handle.find(key, 0)->heat();
  };
  put(handle, "key");
  CHECK(heat_after(0) == 0);
  CHECK(heat_after(1) == 1);
  const arena::Heat heat = heat_after(1 << 16);
  CHECK(heat >= 10);
  CHECK(heat <= 22);
}

TEST_CASE("a purge refuses the inserts in its range that were in flight, and no others") {
  Larderd server;
  Handle handle(server.directory());
  const arena::Epoch at_miss = handle.epoch();
  Admin(server.directory(), kTimeout).purge({"a", "b"});
  for (const char* key : {"apple", "berry"}) handle.insert({text_bytes(key), text_bytes("value"), kLastTime}, at_miss);
  put(handle, "apricot");
  REQUIRE(handle.flush(kTimeout));
  CHECK(get(handle, "apple") == "miss");
  CHECK(get(handle, "berry") == "value");
  CHECK(get(handle, "apricot") == "value");
}

}  // namespace
}  // namespace larder::cache
