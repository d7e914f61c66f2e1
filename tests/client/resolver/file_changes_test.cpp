#include "client/resolver/supervisor/file_changes.hpp"

#include <doctest/doctest.h>

#include "tests/support/fake_root.hpp"

namespace larder::resolver {
namespace {

TEST_CASE_FIXTURE(test::FakeRoot,
                  "a file that appears or goes is reported once, at the first poll that finds it settled") {
  FileChanges changes({root() + "/run/resolv.conf"});
  CHECK_FALSE(changes.poll());
  write("/run/resolv.conf", "name");
  CHECK_FALSE(changes.poll());
  write("/run/resolv.conf", "nameserver 10.0.0.1");
  CHECK_FALSE(changes.poll());
  CHECK(changes.poll());
  CHECK_FALSE(changes.poll());

  std::filesystem::remove_all(root() + "/run");
  CHECK_FALSE(changes.poll());
  CHECK(changes.poll());
}

TEST_CASE_FIXTURE(test::FakeRoot, "a file that never settles is reported all the same") {
  FileChanges changes({root() + "/hosts"});
  for (unsigned polls = 1; polls <= 2 * FileChanges::kMaxUnsettledPolls; ++polls) {
    write("/hosts", std::string(polls, '#'));
    CHECK(changes.poll() == (polls % FileChanges::kMaxUnsettledPolls == 0));
  }
}

}  // namespace
}  // namespace larder::resolver
