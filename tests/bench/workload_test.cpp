#include "bench/workload/workload.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <map>
#include <vector>

#include "bench/workload/trace.hpp"
#include "client/lib/dns/query.hpp"

namespace larder::bench {
namespace {

constexpr std::uint64_t kSample = 100'000;

std::vector<std::uint8_t> response_for(Shape shape, EntryNumber entry) {
  std::vector<std::uint8_t> response(kResponseRoom);
  response.resize(write_response(shape, entry, response.data()));
  return response;
}

dns::Query query_for(EntryNumber entry) {
  std::array<std::uint8_t, kQueryRoom> message;
  dns::Query query;
  const std::size_t size = write_query(Shape::reference, entry, message.data());
  REQUIRE(dns::parse_query({message.data(), size}, query) == dns::Rcode::noerror);
  return query;
}

// Matches any value within 2% of `expected`.
doctest::Approx near(double expected) { return doctest::Approx(expected).epsilon(0.02).scale(0); }

TEST_CASE("the reference workload has Cloudflare's mix and 108 bytes of payload") {
  std::map<dns::Type, double> share;
  double name_bytes = 0;
  double payload = 0;
  for (EntryNumber entry = 0; entry < kSample; ++entry) {
    const dns::Query query = query_for(entry);
    share[query.type] += 1.0 / kSample;
    name_bytes += query.name_bytes;
    payload += static_cast<double>(payload_bytes(Shape::reference, entry));
  }
  CHECK(share[dns::Type::a] == near(0.56));
  CHECK(share[dns::Type::aaaa] == near(0.25));
  CHECK(share[dns::Type::txt] == near(0.19));
  CHECK(name_bytes / kSample == near(24.5));
  CHECK(payload / kSample == near(108));
}

TEST_CASE("under churn, half of the TTLs are at most a minute and three quarters at most five") {
  double minute = 0;
  double five_minutes = 0;
  for (EntryNumber entry = 0; entry < kSample; ++entry) {
    const std::size_t ttl_at = dns::kHeaderBytes + query_for(entry).question_bytes() + 6;
    const Seconds ttl = dns::read32(&response_for(Shape::churn, entry)[ttl_at]);
    minute += ttl <= 60 ? 1 : 0;
    five_minutes += ttl <= 300 ? 1 : 0;
  }
  CHECK(minute / kSample == near(0.5));
  CHECK(five_minutes / kSample == near(0.75));
}

TEST_CASE("a name leads back to its entry in any letter case, and a foreign name to none") {
  for (const EntryNumber entry : {EntryNumber{0}, EntryNumber{49'999'999}, kFirstOneTimeEntry + 7}) {
    dns::Query query = query_for(entry);
    for (std::uint8_t& byte : std::span(query.question).first(query.name_bytes)) byte &= byte >= 'a' ? 0xdf : 0xff;
    CHECK(entry_named(query.name()) == entry);
    query.question[1] ^= 1;
    CHECK_FALSE(entry_named(query.name()));
  }
}

TEST_CASE("a reply with any byte of its question or records raised is wrong") {
  for (EntryNumber entry = 0; entry < 20; ++entry) {
    std::vector<std::uint8_t> reply = response_for(Shape::reference, entry);
    REQUIRE(reply.size() == response_bytes(Shape::reference, entry));
    REQUIRE(is_right_reply(Shape::reference, entry, reply));
    CHECK_FALSE(is_right_reply(Shape::reference, entry, Bytes(reply).first(reply.size() - kOptBytes - 1)));
    for (std::size_t at = dns::kHeaderBytes; at < reply.size() - kOptBytes; ++at) {
      if (reply[at] == 0xff) continue;
      ++reply[at];
      CHECK_FALSE(is_right_reply(Shape::reference, entry, reply));
      --reply[at];
    }
  }
}

TEST_CASE("a Zipf trace asks for each rank as often as an exponent of 0.9 says") {
  const Trace trace{.order = Order::zipf, .first = 5, .names = 4, .one_time_share = 0.3};
  std::map<EntryNumber, double> counts;
  for (std::uint64_t step = 0; step < 2 * kSample; ++step) ++counts[std::min(trace.at(step), kFirstOneTimeEntry)];
  CHECK(counts.size() == 5);
  CHECK(counts[kFirstOneTimeEntry] == near(0.3 * 2 * kSample));
  for (const int rank : {2, 3, 4}) CHECK(counts[5] / counts[4 + rank] == near(std::pow(rank, 0.9)));
}

}  // namespace
}  // namespace larder::bench
