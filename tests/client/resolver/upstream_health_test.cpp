#include "client/resolver/sources/upstream_health.hpp"

#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

TEST_CASE("the third timeout in a row marks an upstream down, and one response brings it back") {
  UpstreamHealth health{};
  CHECK_FALSE(health.record_timeout(kTestStart, kTestStart + 1s));
  CHECK_FALSE(health.record_timeout(kTestStart, kTestStart + 1s));
  CHECK_FALSE(health.is_down());
  CHECK(health.record_timeout(kTestStart, kTestStart + 1s));
  CHECK(health.is_down());

  CHECK(health.record_response(kTestStart + 2s, kTestStart + 2s + 5ms));
  CHECK_FALSE(health.is_down());
  CHECK(health.latency() == 5ms);
}

TEST_CASE("timeouts do not mark an upstream down while it answers other queries") {
  UpstreamHealth health{};
  health.record_response(kTestStart, kTestStart + 10ms);
  for (int i = 0; i < 10; ++i) health.record_timeout(kTestStart, kTestStart + 1s);
  CHECK_FALSE(health.is_down());
}

TEST_CASE("the pauses between trials of an upstream that is down double from 1 to 16 seconds") {
  UpstreamHealth health{};
  Clock::time_point now = kTestStart;
  health.record_unreachable(now);
  for (const auto pause : {1s, 2s, 4s, 8s, 16s, 16s}) {
    now += pause;
    CHECK_FALSE(health.claim_trial(now - 1ms));
    CHECK(health.claim_trial(now));
    CHECK_FALSE(health.claim_trial(now));
  }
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
