#include "client/resolver/supervisor/traffic_summary.hpp"

#include "client/resolver/shared_array.hpp"
#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

// One worker's samples. The tests' time starts at kFirst.
struct SampledWorker {
  static constexpr Time kFirst = 1000;

  static void offer(QuerySampler& sampler, Time now, const std::string& name, std::uint16_t error = 0) {
    if (sampler.picks(now)) sampler.add({.type = dns::Type::a, .error = error}, text_bytes(dns::parse_name(name)));
  }
  [[nodiscard]] report::Traffic summary(Seconds seconds = 10) const {
    return summarize_traffic(status.span(), kFirst, kFirst + seconds);
  }
  [[nodiscard]] std::string failing_zones() const {
    std::string text;
    for (const report::FailingZone& zone : summary(1).failing_zones)
      text += zone.name + '=' + std::to_string(std::lround(zone.failures)) + ' ';
    return text;
  }

  SharedArray<WorkerStatus> status;
  QuerySampler queries{status->query_samples, FastRandom(1)};
  QuerySampler failures{status->failure_samples, FastRandom(2)};
};

TEST_CASE_FIXTURE(SampledWorker, "light traffic is counted exactly, and only within the window") {
  for (Time now = kFirst - 3; now < kFirst + 12; ++now) {
    for (int i = 0; i < 10; ++i) offer(queries, now, "hot.example");
    for (int i = 0; i < 2; ++i) offer(queries, now, "warm.example");
  }
  const report::Traffic traffic = summary();
  REQUIRE(traffic.names.size() == 2);
  CHECK(traffic.names[0].name == "hot.example.");
  CHECK(traffic.names[0].queries == doctest::Approx(10));
  CHECK(traffic.names[1].queries == doctest::Approx(2));
}

TEST_CASE_FIXTURE(SampledWorker, "heavy traffic shows its busy names at their rates, and no name that chance picked") {
  std::string zone = "example";
  SUBCASE("with short names") {}
  SUBCASE("with the longest names") {
    zone = std::string(60, 'a') + '.' + std::string(60, 'b') + '.' + std::string(60, 'c');
  }
  int serial = 0;
  for (Time now = kFirst; now < kFirst + 10; ++now) {
    for (int i = 0; i < 100'000; ++i) {
      if (!queries.picks(now)) continue;
      std::string name = i % 4 == 0 ? "hot" : i % 20 == 1 ? "warm" : std::to_string(++serial);
      queries.add({.type = dns::Type::a}, text_bytes(dns::parse_name(name.append(".").append(zone))));
    }
  }
  const report::Traffic traffic = summary();
  CHECK(traffic.queries == doctest::Approx(100'000).epsilon(0.1));
  REQUIRE(traffic.names.size() == 2);
  CHECK(traffic.names[0].queries == doctest::Approx(25'000).epsilon(0.15));
  CHECK(traffic.names[1].queries == doctest::Approx(5'000).epsilon(0.3));
}

TEST_CASE_FIXTURE(SampledWorker, "failures gather under the longest name that holds many of them") {
  for (int i = 0; i < 200; ++i) offer(failures, kFirst, std::to_string(i) + ".a.victim.co.uk", 22);
  for (int i = 0; i < 30; ++i) offer(failures, kFirst, "api.broken.example", 6);
  for (int i = 0; i < 10; ++i) offer(failures, kFirst, "www.site" + std::to_string(i) + ".com");
  offer(failures, kFirst, "stray.net");
  CHECK(failing_zones() == "a.victim.co.uk.=200 api.broken.example.=30 com.=10 .=1 ");
  const std::vector<report::FailingZone> zones = summary(1).failing_zones;
  CHECK(zones[0].new_names == 200);
  CHECK(zones[1].new_names == 1);
  CHECK(zones[1].error == 6);
}

TEST_CASE("a reader that the writer overtakes sees only whole samples, and is told") {
  const SharedArray<SampleRing> ring;
  const auto push = [&](std::uint32_t serial) {
    const std::string name(1 + serial % 255, static_cast<char>(serial));
    ring->push({.second = 1, .weight = serial, .name_bytes = static_cast<std::uint8_t>(name.size())}, text_bytes(name));
  };
  std::uint32_t serial = 0;
  while (serial < 10'000) push(++serial);
  std::uint32_t expected = serial;
  const bool is_whole = ring->read_since(0, [&](const QuerySample& sample, Bytes name) {
    REQUIRE(sample.weight == expected--);
    REQUIRE(as_text(name) == std::string(1 + sample.weight % 255, static_cast<char>(sample.weight)));
    push(++serial);
  });
  CHECK_FALSE(is_whole);
  CHECK(expected < 9'000);
}

TEST_CASE("a report is read whatever keys it lacks or adds, but not with a value of the wrong type") {
  const auto report = report::Report::from_json(R"({"later":[1],"traffic":{"names":[{"name":"a.","queries":2}]}})");
  REQUIRE(report);
  CHECK(report->traffic.names.at(0).queries == 2);
  CHECK(report->is_cache_connected);
  for (const char* text : {"", "[]", R"({"traffic":3})", R"({"upstreams":{}})", R"({"workers":"two"})"})
    CHECK_FALSE(report::Report::from_json(text));
}

}  // namespace
}  // namespace larder::resolver
