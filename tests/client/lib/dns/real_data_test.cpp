#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <sstream>

#include "tests/client/lib/dns/test_cache.hpp"
#include "tests/support/reply_writers.hpp"

namespace larder::test {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Without the data folder it says so and returns nothing. In CI it fails instead, unless the folder is set to "none".
std::string read_data_file(const std::string& name) {
  const std::string folder = variable("LARDER_TEST_DATA");
  if (folder.empty() || folder == "none") {
    if (folder.empty() && variable("CI") == "true") FAIL("set LARDER_TEST_DATA to the folder that holds ", name);
    std::printf("skipped: LARDER_TEST_DATA does not name a folder with %s\n", name.c_str());
    return {};
  }
  gzFile file = gzopen((folder + '/' + name).c_str(), "rb");
  REQUIRE(file != nullptr);
  std::string content;
  std::array<char, 65536> chunk{};
  for (int size = 0; (size = gzread(file, chunk.data(), chunk.size())) > 0;) content.append(chunk.data(), size);
  REQUIRE(gzclose(file) == Z_OK);
  REQUIRE_MESSAGE(!content.empty(), name, " is empty");
  return content;
}

// Each record's TTL, by the rest of it. An owner's letter case follows the question or an earlier name, as in any
// compressed message; that of record data must not change.
std::map<std::string, unsigned long> ttls_by_record(const Lines& lines) {
  std::map<std::string, unsigned long> records;
  for (const std::string& line : lines) {
    std::istringstream words(line);
    std::string owner;
    unsigned long ttl = 0;
    std::string rest;
    std::getline(words >> owner >> ttl, rest);
    std::ranges::transform(owner, owner.begin(), [](unsigned char letter) { return std::tolower(letter); });
    records[owner + rest] = ttl;
  }
  return records;
}

// A TTL may be cut, by the cap, its set's least or a denial's MINIMUM, but never raised.
void check_same_records(const Lines& returned, const Lines& given) {
  INFO("given:", given, "\nreturned:", returned);
  const auto expected = ttls_by_record(given);
  REQUIRE(returned.size() == expected.size());
  for (const auto& [record, ttl] : ttls_by_record(returned)) {
    REQUIRE(expected.contains(record));
    CHECK(ttl <= expected.at(record));
    CHECK(ttl > 0);
  }
}

TEST_CASE("real responses come back with the same records") {
  const std::string file = read_data_file("responses.bin");
  if (file.empty()) return;
  TestCache cache;
  std::size_t cacheable = 0;
  for (Bytes rest = text_bytes(file); !rest.empty(); rest = rest.subspan(2 + dns::read16(rest.data()))) {
    const Bytes response = rest.subspan(2, dns::read16(rest.data()));
    const Message given = parse(response);
    CAPTURE(given.question);
    const dns::Cacheability cacheability = cache.store(response);
    if (cacheability != dns::Cacheability::cacheable) {
      CHECK((cacheability == dns::Cacheability::zero_ttl || cacheability == dns::Cacheability::no_soa));
      continue;
    }
    ++cacheable;
    const Message returned = cache.ask({.question = given.question, .flags = given.flags}, 0, dns::Transport::tcp);
    CHECK(returned.rcode == given.rcode);
    check_same_records(returned.answer, given.answer);
    check_same_records(returned.authority, given.authority);
    check_same_records(returned.additional, given.additional);
  }
  std::printf("%zu real responses were cacheable\n", cacheable);
  CHECK(cacheable >= 500);
}

TEST_CASE("nearly all real responses take a short way to a reply, which gives the same bytes as the long way") {
  const std::string file = read_data_file("responses.bin");
  if (file.empty()) return;
  dns::Encoder encoder;
  std::map<UsualReply, int> outcomes;
  for (Bytes rest = text_bytes(file); !rest.empty(); rest = rest.subspan(2 + dns::read16(rest.data()))) {
    const Bytes response = rest.subspan(2, dns::read16(rest.data()));
    const dns::Encoded& encoded = encoder.encode(response, dns::DnssecLevel::dnssec, {}, kBootTime);
    if (encoded.cacheability != dns::Cacheability::cacheable || encoded.answer().plain_count != 0) continue;
    dns::Query query = encoded.query;
    query.has_edns = true;
    query.udp_bytes = dns::kDefaultUdpBytes;
    for (const bool dnssec_ok : {false, true}) {
      query.dnssec_ok = dnssec_ok;
      const dns::ReplyOptions options{.rotation = std::uint32_t{query.id} << 16};
      ++outcomes[compare_writers(query, encoded.answer(), kBootTime, options, dns::kDefaultUdpBytes)];
    }
  }
  std::printf("%d real replies took the short way, and %d did not\n", outcomes[UsualReply::same],
              outcomes[UsualReply::declined]);
  CHECK(outcomes[UsualReply::wrong] == 0);
  CHECK(outcomes[UsualReply::same] > 9 * outcomes[UsualReply::declined]);
}

TEST_CASE("each record set of the root zone and of a zone of all types comes back the same") {
  for (const char* name : {"all-types.zone", "root.zone.gz"}) {
    const std::string zone = read_data_file(name);
    if (zone.empty()) continue;
    TestCache cache;
    const std::vector<Message> sets = record_sets_of(zone);
    CHECK(sets.size() > 90);
    for (const Message& set : sets) {
      CAPTURE(set.question);
      REQUIRE(cache.store(set) == dns::Cacheability::cacheable);
      check_same_records(cache.ask({set.question}, 0, dns::Transport::tcp).answer, set.answer);
    }
  }
}

}  // namespace
}  // namespace larder::test
