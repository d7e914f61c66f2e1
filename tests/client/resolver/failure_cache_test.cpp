#include "client/resolver/sources/failure_cache.hpp"

#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

const Bytes kFailedKey = text_bytes("question");

Wire error_option(const std::string& text) {
  const dns::ExtendedError error{6, text};
  Wire option(error.size());
  error.write(option.data());
  return option;
}

TEST_CASE("a failure is kept for 2 seconds, twice as long each time that it recurs, and at most 32") {
  const FailureCache failures;
  Clock::time_point now = kTestStart;
  for (const auto time : {2s, 4s, 8s, 16s, 32s, 32s}) {
    failures.add(kFailedKey, {}, now);
    now += time;
    CHECK(failures.find(kFailedKey, now - 1ms));
    CHECK_FALSE(failures.find(kFailedKey, now));
  }
  failures.add(kFailedKey, {}, now + 32s);
  CHECK_FALSE(failures.find(kFailedKey, now + 34s));
}

TEST_CASE("workers that meet the same failure together do not lengthen it") {
  const FailureCache failures;
  failures.add(kFailedKey, {}, kTestStart);
  failures.add(kFailedKey, {}, kTestStart + 1s);
  CHECK_FALSE(failures.find(kFailedKey, kTestStart + 2s));
}

TEST_CASE("a failure is never found under another key, even one that shares its slot") {
  const FailureCache failures;
  failures.add(kFailedKey, {}, kTestStart);
  int found = 0;
  for (int i = 0; i < 100'000; ++i) found += failures.find(text_bytes(std::to_string(i)), kTestStart) ? 1 : 0;
  CHECK(found == 0);
}

TEST_CASE("a failure keeps its errors, or only their codes if the texts are too long") {
  const FailureCache failures;
  failures.add(kFailedKey, error_option("bad signature"), kTestStart);
  CHECK(same_bytes(failures.find(kFailedKey, kTestStart).value().errors(), error_option("bad signature")));
  failures.add(kFailedKey, error_option(std::string(200, 'x')), kTestStart + 2s);
  CHECK(same_bytes(failures.find(kFailedKey, kTestStart + 2s).value().errors(), error_option("")));
}

}  // namespace
}  // namespace larder::resolver
