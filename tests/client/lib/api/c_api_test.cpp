#include <larder/larder.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "client/lib/api/fixture.hpp"

namespace api_test {
namespace {

struct Unattached {
  Unattached() { REQUIRE(larder_open(server.directory().c_str(), &cache) == LARDER_OK); }
  ~Unattached() { larder_close(cache); }

  void start_server() {
    server.start();
    wait_until([&] { return larder_maintain(cache) == nullptr; });
  }

  larder_status ask(const Message& query, larder_transport transport = LARDER_UDP) {
    lookup = {query.data(), query.size(), room.data(), room.size(), transport};
    return larder_answer(cache, &lookup);
  }

  larder_status store(larder_ticket ticket, const Message& response) const {
    return larder_store(cache, ticket, response.data(), response.size());
  }

  void fill(const Message& response) const {
    REQUIRE(store(LARDER_NO_TICKET, response) == LARDER_OK);
    REQUIRE(larder_flush(cache, kTimeoutMs) == LARDER_OK);
  }

  [[nodiscard]] std::span<const std::uint8_t> reply() const { return {room.data(), lookup.reply_size}; }

  Larderd server;
  larder_cache* cache = nullptr;
  larder_lookup lookup{};
  Message room = Message(4096);
};

struct Attached : Unattached {
  Attached() { start_server(); }
};

// With an OPT record whose one option is that many bytes of padding.
Message padded(Message query, std::size_t bytes) {
  query.at(11) = 1;
  query.push_back(0);
  for (const std::size_t word : std::array<std::size_t, 7>{41, 1232, 0, 0, 4 + bytes, 12, bytes}) {
    query.push_back(static_cast<std::uint8_t>(word >> 8));
    query.push_back(static_cast<std::uint8_t>(word));
  }
  query.resize(query.size() + bytes);
  return query;
}

TEST_CASE_FIXTURE(Attached, "a miss, once stored, is a hit with the next client's ID and letter case") {
  REQUIRE(ask(query_for("www")) == LARDER_MISS);
  REQUIRE(store(lookup.ticket, response_to(query_for("www"))) == LARDER_OK);
  REQUIRE(larder_flush(cache, kTimeoutMs) == LARDER_OK);

  REQUIRE(ask(query_for("WwW", 77)) == LARDER_OK);
  CHECK(is_reply_to(reply(), query_for("WwW", 77)));
}

TEST_CASE_FIXTURE(Unattached, "with no larderd all is a miss, the handle says why, and it attaches when one starts") {
  CHECK(ask(query_for("www")) == LARDER_MISS);
  CHECK(store(lookup.ticket, response_to(query_for("www"))) == LARDER_DROPPED);
  larder_settle(cache);
  REQUIRE(larder_maintain(cache) != nullptr);
  CHECK(std::string(larder_maintain(cache)).find(server.directory()) != std::string::npos);

  start_server();
  fill(response_to(query_for("www")));
  CHECK(ask(query_for("www")) == LARDER_OK);
}

TEST_CASE_FIXTURE(Attached, "a stopped or dead larderd costs a flush its timeout, and no hit") {
  fill(response_to(query_for("www")));
  server.pause();
  CHECK(store(LARDER_NO_TICKET, response_to(query_for("other"))) == LARDER_OK);
  CHECK(larder_flush(cache, 20) == LARDER_TIMED_OUT);
  CHECK(ask(query_for("www")) == LARDER_OK);
  server.kill();
  CHECK(ask(query_for("www")) == LARDER_OK);
}

TEST_CASE_FIXTURE(Attached, "a response to another question, or a cut one, is malformed and is not stored") {
  REQUIRE(ask(query_for("www")) == LARDER_MISS);
  CHECK(store(lookup.ticket, response_to(query_for("other"))) == LARDER_MALFORMED);
  const Message response = response_to(query_for("www"));
  for (std::size_t size = 0; size < response.size(); ++size) {
    CHECK(larder_store(cache, lookup.ticket, response.data(), size) == LARDER_MALFORMED);
  }
  REQUIRE(larder_flush(cache, kTimeoutMs) == LARDER_OK);
  CHECK(ask(query_for("www")) == LARDER_MISS);
  CHECK(ask(query_for("other")) == LARDER_MISS);
}

TEST_CASE_FIXTURE(Attached, "a ticket stores under the tag of its miss, through any handle, and under no other tag") {
  const Message query = query_for("www");
  for (const auto& [missed, other] : {std::pair{"internal", "public"}, {"inside", ""}, {"", "outside"}}) {
    REQUIRE(larder_set_tag(cache, missed) == LARDER_OK);
    REQUIRE(ask(query) == LARDER_MISS);
    const larder_ticket ticket = lookup.ticket;
    REQUIRE(larder_set_tag(cache, other) == LARDER_OK);
    CHECK(store(ticket, response_to(query)) == LARDER_MALFORMED);
    REQUIRE(larder_flush(cache, kTimeoutMs) == LARDER_OK);

    larder_cache* second = nullptr;
    REQUIRE(larder_open(server.directory().c_str(), &second) == LARDER_OK);
    wait_until([&] { return larder_maintain(second) == nullptr; });
    REQUIRE(larder_set_tag(second, missed) == LARDER_OK);
    CHECK(larder_store(second, ticket, response_to(query).data(), response_to(query).size()) == LARDER_OK);
    CHECK(larder_flush(second, kTimeoutMs) == LARDER_OK);
    larder_close(second);

    CHECK(ask(query) == LARDER_MISS);
    REQUIRE(larder_set_tag(cache, missed) == LARDER_OK);
    CHECK(ask(query) == LARDER_OK);
  }
}

TEST_CASE_FIXTURE(Attached, "an unknown transport is a bad argument, alone or in a batch") {
  const Message query = query_for("www");
  fill(response_to(query));
  for (const int transport : {2, 17, -1}) {
    std::array<larder_lookup, 2> lookups{};
    lookups.fill({query.data(), query.size(), room.data(), room.size(), LARDER_UDP});
    std::memcpy(&lookups[0].transport, &transport, sizeof transport);
    CHECK(larder_answer(cache, lookups.data()) == LARDER_BAD_ARGUMENT);
    CHECK(larder_answer_batch(cache, lookups.data(), lookups.size()) == 1);
    CHECK(lookups[0].status == LARDER_BAD_ARGUMENT);
  }
}

TEST_CASE_FIXTURE(Attached, "what is sound but not for the cache is told apart from what is malformed") {
  Message query = query_for("www");
  CHECK(store(LARDER_NO_TICKET, response_to(query, 0)) == LARDER_UNCACHEABLE);
  query.back() = 3;  // Class CH.
  CHECK(ask(query) == LARDER_UNCACHEABLE);
  query.pop_back();
  CHECK(ask(query) == LARDER_MALFORMED);
}

TEST_CASE_FIXTURE(Attached, "a large answer is truncated over UDP and whole over TCP") {
  const Message response = response_to(query_for("www"), 200, 50);
  fill(response);
  REQUIRE(ask(query_for("www"), LARDER_UDP) == LARDER_OK);
  CHECK(lookup.reply_size <= 512);
  CHECK((room[2] & 0x02) != 0);
  REQUIRE(ask(query_for("www"), LARDER_TCP) == LARDER_OK);
  CHECK(lookup.reply_size == response.size());
}

TEST_CASE_FIXTURE(Attached, "a batch gives each lookup its own outcome, in its query's buffer or in another") {
  constexpr std::size_t kCount = 150;
  const auto query = [](std::size_t i) { return query_for(std::to_string(i), static_cast<std::uint8_t>(i)); };
  std::vector<Message> buffers(kCount);
  std::array<larder_lookup, kCount> lookups{};
  for (std::size_t i = 0; i < kCount; ++i) {
    if (i % 3 == 0) fill(response_to(query(i)));
    buffers[i] = query(i);
    buffers[i].resize(1024);
    const std::size_t size = i % 3 == 2 ? 5 : query(i).size();
    lookups[i] = {buffers[i].data(), size, buffers[i].data() + i % 2 * 512, 512, LARDER_UDP};
  }

  CHECK(larder_answer_batch(cache, lookups.data(), kCount) == kCount / 3);
  for (std::size_t i = 0; i < kCount; ++i) {
    CHECK(lookups[i].status == std::array{LARDER_OK, LARDER_MISS, LARDER_MALFORMED}[i % 3]);
    if (i % 3 == 0) CHECK(is_reply_to({lookups[i].reply, lookups[i].reply_size}, query(i)));
    if (i % 3 == 1) CHECK(Message(lookups[i].query, lookups[i].query + lookups[i].query_size) == query(i));
  }
}

TEST_CASE_FIXTURE(Attached, "a miss leaves a query of any size as it was, wherever its reply would overlap it") {
  fill(response_to(query_for("www")));
  for (const std::size_t padding : {0, 700, 30'000, 65'000}) {
    for (const std::size_t reply_at : {0, 90, 100, 110}) {
      constexpr std::size_t kQueryAt = 100;
      std::vector<Message> buffers;
      std::vector<larder_lookup> lookups;
      for (const char* label : {"one", "www", "two", "three", "www", "four"}) {
        const Message query = padded(query_for(label), padding);
        Message& buffer = buffers.emplace_back(70'000);
        std::ranges::copy(query, &buffer[kQueryAt]);
        lookups.push_back({&buffer[kQueryAt], query.size(), &buffer[reply_at], buffer.size() - reply_at, LARDER_TCP});
      }
      const std::vector<Message> before = buffers;
      CHECK(larder_answer(cache, &lookups.back()) == LARDER_MISS);
      CHECK(larder_answer_batch(cache, lookups.data(), lookups.size()) == 2);
      for (const std::size_t miss : {0, 2, 3, 5}) {
        CHECK(lookups[miss].status == LARDER_MISS);
        CHECK(std::ranges::equal(std::span(lookups[miss].query, lookups[miss].query_size),
                                 std::span(&before[miss][kQueryAt], lookups[miss].query_size)));
      }
    }
  }
}

TEST_CASE_FIXTURE(Attached, "a bad argument is a status, never a crash or an exception") {
  CHECK(larder_open(nullptr, nullptr) == LARDER_BAD_ARGUMENT);
  CHECK(larder_answer(cache, nullptr) == LARDER_BAD_ARGUMENT);
  CHECK(larder_answer(nullptr, &lookup) == LARDER_BAD_ARGUMENT);
  CHECK(larder_answer_batch(cache, nullptr, 0) == 0);
  CHECK(larder_store(cache, LARDER_NO_TICKET, nullptr, 0) == LARDER_BAD_ARGUMENT);
  CHECK(larder_flush(nullptr, 0) == LARDER_BAD_ARGUMENT);
  CHECK(larder_set_tag(cache, std::string(64, 't').c_str()) == LARDER_OK);
  CHECK(larder_set_tag(cache, std::string(65, 't').c_str()) == LARDER_BAD_ARGUMENT);
  CHECK(larder_set_option(cache, static_cast<larder_option>(15), 1) == LARDER_BAD_ARGUMENT);
  CHECK(larder_set_option(cache, LARDER_MAX_TTL, 604801) == LARDER_BAD_ARGUMENT);
  CHECK(larder_set_option(cache, LARDER_MAX_UDP_SIZE, 511) == LARDER_BAD_ARGUMENT);
  CHECK(larder_set_option(cache, LARDER_MAX_UDP_SIZE, 65536 + 512) == LARDER_BAD_ARGUMENT);
  room.resize(LARDER_MIN_REPLY_SIZE - 1);
  CHECK(ask(query_for("www")) == LARDER_BAD_ARGUMENT);
  larder_settle(nullptr);
  larder_close(nullptr);
}

TEST_CASE("each status has a text of its own") {
  std::set<std::string> texts;
  for (int status = LARDER_NO_MEMORY; status <= LARDER_UNCACHEABLE + 1; ++status) {
    CHECK(texts.insert(larder_status_text(static_cast<larder_status>(status))).second);
  }
}

}  // namespace
}  // namespace api_test
