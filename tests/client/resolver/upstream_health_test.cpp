#include "client/resolver/sources/upstream_health.hpp"

#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

TEST_CASE("timeouts rank an upstream as slower until its next response, and never mark it down") {
  UpstreamHealth health{};
  for (int i = 0; i < 10; ++i) health.record_timeout(kTestStart, kTestStart + 1s);
  CHECK_FALSE(health.is_down());
  CHECK(health.latency() == 1s);
  health.record_probe_response(kTestStart + 1s, kTestStart + 1s + 5ms);
  CHECK(health.latency() == 1s);
  health.record_response(kTestStart + 2s, kTestStart + 2s + 5ms);
  CHECK(health.latency() == 5ms);
}

TEST_CASE("the timeout follows the responses, and one slow name raises it to a second at most") {
  UpstreamHealth health{};
  for (int i = 0; i < 20; ++i) health.record_response(kTestStart, kTestStart + 100ms);
  CHECK(health.timeout() == 150ms);
  health.record_response(kTestStart, kTestStart + 2s);
  CHECK(health.timeout() == 1s);
}

TEST_CASE("an upstream that flaps is logged as down at most once in ten seconds") {
  UpstreamHealth health{};
  CHECK(health.record_unreachable(kTestStart));
  CHECK(health.record_response(kTestStart, kTestStart + 1s));
  CHECK_FALSE(health.record_unreachable(kTestStart + 9s));
  CHECK(health.record_unreachable(kTestStart + 10s));
}

TEST_CASE("each response moves the latency a quarter of the way to its own") {
  UpstreamHealth health{};
  health.record_response(kTestStart, kTestStart + 10ms);
  health.record_response(kTestStart, kTestStart + 50ms);
  CHECK(health.latency() == 20ms);
}

}  // namespace
}  // namespace larder::resolver
