#include "bench/workload/workload.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <map>
#include <vector>

#include "bench/workload/name_kinds.hpp"
#include "bench/workload/records.hpp"
#include "bench/workload/trace.hpp"
#include "bench/workload/upstream_cache.hpp"
#include "client/lib/dns/encoder.hpp"
#include "client/lib/dns/query.hpp"
#include "client/lib/dns/reply.hpp"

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
    CHECK(entry_named(Shape::reference, query.name(), query.type) == entry);
    query.question[1] ^= 1;
    CHECK_FALSE(entry_named(Shape::reference, query.name(), query.type));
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

constexpr std::array kRealisticShapes = {Shape::realistic,     Shape::realistic_short, Shape::realistic_long,
                                         Shape::two_addresses, Shape::two_aliases,     Shape::denial};

// Matches any share that is within `points` percentage points of `percent`.
doctest::Approx about(double percent, double points = 1.5) {
  return doctest::Approx(percent / 100).epsilon(points / percent).scale(0);
}

// Counts the traits of responses, as read from their bytes.
struct Census {
  std::map<std::string, double> counts;
  std::map<dns::Type, double> types;
  std::map<Seconds, double> ttls;
  std::map<std::string, double> aliases_of_target;

  void add(Shape shape, EntryNumber entry) {
    const std::vector<std::uint8_t> response = response_for(shape, entry);
    const Records records(response);
    const auto aliases = std::ranges::count(records.answers(), dns::Type::cname, &Records::Record::type);
    const auto data = std::ssize(records.answers()) - aliases;
    const Seconds ttl = records.all().back().ttl;
    const bool exists = (response[3] & dns::flag::kRcode) == 0;
    ++counts["all"];
    ++types[records.type()];
    ++ttls[ttl];
    if (data == 0 && records.authority().size() != 1) ++counts["denial without SOA"];
    if (!exists) ++counts["nxdomain"];
    if (exists && records.type() == dns::Type::aaaa) count("aaaa", data == 0 ? 0 : 1);
    if (exists && records.type() == dns::Type::https) count("https", data);
    if (exists && records.type() == dns::Type::a) count("addresses", data);
    if (aliases == 0) return;
    count("aliases", aliases);
    if (records.all().front().ttl == 5 * ttl) ++counts["lasting"];
    if (records.type() == dns::Type::a) ++aliases_of_target[records.last_name()];
  }
  void count(const std::string& trait, std::ptrdiff_t value) {
    ++counts[trait];
    ++counts[trait + " " + std::to_string(value)];
  }

  double share(const std::string& part, const std::string& whole = "all") { return counts[part] / counts[whole]; }
  double share(dns::Type type) { return types[type] / counts["all"]; }
  double share_up_to(Seconds most) {
    double total = 0;
    for (const auto& [ttl, count] : ttls) total += ttl <= most ? count : 0;
    return total / counts["all"];
  }
};

TEST_CASE("the realistic trace has the types, aliases, denials and TTLs of real queries") {
  const Trace trace{.order = Order::visits, .names = 1'450'000};
  Census census;
  for (std::uint64_t step = 0; step < 30'000; ++step) census.add(Shape::realistic, trace.at(step));
  CHECK(census.share(dns::Type::a) == near(0.60));
  CHECK(census.share(dns::Type::aaaa) == near(0.22));
  CHECK(census.share(dns::Type::https) == near(0.09));
  CHECK(census.share(dns::Type::ptr) == near(0.04));
  CHECK(census.share("aliases") == about(45));
  CHECK(census.share("aliases 1", "aliases") == about(70, 3));
  CHECK(census.share("aliases 2", "aliases") == about(23, 3));
  CHECK(census.share("nxdomain") == about(10));
  CHECK(census.share("https 0", "https") == about(75, 4));
  CHECK(census.share("aaaa 0", "aaaa") == about(50, 4));
  CHECK(census.counts["denial without SOA"] == 0);
  CHECK(census.share_up_to(60) == about(50, 2));
  CHECK(census.share_up_to(300) == about(75, 2));
}

TEST_CASE("the realistic workload has the targets, addresses and TTLs of real names") {
  Census census;
  for (EntryNumber start = 0; start < 1'450'000; start += 72'500) {
    for (EntryNumber entry = start; entry < start + 1500; ++entry) census.add(Shape::realistic, entry + 14'000);
  }
  double lone_targets = 0;
  double aliases = 0;
  for (const auto& [target, count] : census.aliases_of_target) {
    lone_targets += count == 1 ? 1 : 0;
    aliases += count;
  }
  CHECK(lone_targets / static_cast<double>(census.aliases_of_target.size()) == about(92));
  CHECK(1 - lone_targets / aliases == about(41));
  CHECK(census.share("lasting", "aliases") == about(40));
  CHECK(census.share("addresses 1", "addresses") == about(58));
  CHECK(census.share("addresses 2", "addresses") == about(31));
  CHECK(census.share("addresses 3", "addresses") == about(6, 1));
  CHECK(census.share_up_to(60) == about(17, 2));
  CHECK(census.share_up_to(300) == about(59, 2));
  CHECK(census.share_up_to(3600) == about(89, 2));
}

TEST_CASE("the variants of the realistic workload have the TTLs and the forms that their names say") {
  std::map<Shape, Census> census;
  for (const Shape shape : kRealisticShapes) {
    for (EntryNumber entry = 0; entry < 3000; ++entry) census[shape].add(shape, entry);
  }
  CHECK(census[Shape::realistic_short].ttls.size() == 3);
  CHECK(census[Shape::realistic_short].share_up_to(10) == about(50, 3));
  CHECK(census[Shape::realistic_short].share_up_to(20) == about(75, 3));
  CHECK(census[Shape::realistic_long].share_up_to(3600) == 0);
  CHECK(census[Shape::two_addresses].share("addresses 2") == 1);
  CHECK(census[Shape::two_addresses].share("aliases") == 0);
  CHECK(census[Shape::two_aliases].share("addresses 2") == 1);
  CHECK(census[Shape::two_aliases].share("aliases 2") == 1);
  CHECK(census[Shape::denial].share("nxdomain") == 1);
}

TEST_CASE("a visit asks for all the types of one name, and a quarter of the names are visited once") {
  const Trace trace = realistic_trace(2000, kSample);
  std::map<NameNumber, int> visits;
  std::uint64_t broken_visits = 0;
  for (std::uint64_t step = 0; step < kSample; ++step) {
    const EntryPlace place = place_of(trace.at(step));
    if (place.position == 0) ++visits[place.name];
    if (place.position > 0 && trace.at(step - 1) != trace.at(step) - 1) ++broken_visits;
  }
  const auto once = std::ranges::count_if(visits, [](const auto& name) { return name.second == 1; });
  CHECK(broken_visits == 0);
  CHECK(static_cast<double>(once) / static_cast<double>(visits.size()) == about(25, 2));
  CHECK(visits[0] / static_cast<double>(visits[1]) == doctest::Approx(std::pow(2, 0.9)).epsilon(0.05));
}

TEST_CASE("each realistic question leads back to its entry, and an alias's target has the same records when asked") {
  for (const Shape shape : kRealisticShapes) {
    for (EntryNumber number = 0; number < 400; ++number) {
      const EntryNumber entry = number / 2 + (number % 2 == 0 ? 0 : kFirstOneTimeEntry);
      const std::vector<std::uint8_t> response = response_for(shape, entry);
      const Records records(response);
      REQUIRE(entry_named(shape, records.name(), records.type()) == entry);

      std::array<std::uint8_t, kResponseRoom> buffer;
      const std::string last_name = records.last_name();
      const Records target(
          {buffer.data(), write_response_to(shape, text_bytes(last_name), records.type(), buffer.data())});
      REQUIRE(target.is_valid());
      const Records::Record& last = target.all().back();
      CHECK(last.ttl == records.all().back().ttl);
      if (last.type == dns::Type::a) {
        CHECK(dns::read32(&buffer[last.data_at]) == dns::read32(&response[records.all().back().data_at]));
      }
    }
    CHECK_FALSE(entry_named(shape, text_bytes(std::string_view("\5ready\3net\0", 11)), dns::Type::a));
  }
}

TEST_CASE("larder's reply to a realistic query is right, and a response with any byte of its records raised is wrong") {
  dns::Encoder encoder;
  for (EntryNumber entry = 0; entry < 200; ++entry) {
    std::vector<std::uint8_t> response = response_for(Shape::realistic, entry);
    std::array<std::uint8_t, kResponseRoom> buffer;
    dns::Query query;
    REQUIRE(dns::parse_query({buffer.data(), write_query(Shape::realistic, entry, buffer.data())}, query) ==
            dns::Rcode::noerror);
    const dns::Encoded& encoded = encoder.encode(response, dns::DnssecLevel{}, {}, 1000);
    REQUIRE(encoded.cacheability == dns::Cacheability::cacheable);
    const std::size_t size = dns::write_reply(query, encoded.answer(), 1005, {.rotation = 1}, buffer);
    CHECK(is_right_reply(Shape::realistic, entry, {buffer.data(), size}));

    if (entry % 3 != 0) continue;
    for (std::size_t at = dns::kHeaderBytes; at < response.size() - kOptBytes; ++at) {
      if (response[at] == 0xff) continue;
      ++response[at];
      CHECK_FALSE(is_right_reply(Shape::realistic, entry, response));
      --response[at];
    }
  }
}

TEST_CASE("a caching upstream counts each record set down, and renews it only once it has expired") {
  UpstreamCache cache;
  const auto ttls_at = [&](Shape shape, EntryNumber entry, double now) {
    std::vector<std::uint8_t> response = response_for(shape, entry);
    cache.count_down(response, now);
    const Records records(response);
    return std::pair(records.all().front().ttl, records.all().back().ttl);
  };
  // This entry's aliases last five times as long as its addresses.
  EntryNumber lasting = 0;
  while (ttls_at(Shape::two_aliases, lasting, 0).first == 3600) ++lasting;
  CHECK(ttls_at(Shape::two_aliases, lasting, 3599) == std::pair(14'401U, 1U));
  CHECK(ttls_at(Shape::two_aliases, lasting, 3600) == std::pair(14'400U, 3600U));

  CHECK(ttls_at(Shape::denial, 1000, 0).first == 3600);
  CHECK(ttls_at(Shape::denial, 1000, 100).first == 3500);
  CHECK(ttls_at(Shape::denial, 1001, 100).first == 3600);
}

}  // namespace
}  // namespace larder::bench
