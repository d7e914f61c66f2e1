#include "server/stale_window.hpp"

#include <doctest/doctest.h>

namespace larder::server {
namespace {

TEST_CASE("the stale window grows at once, and shrinks only after nobody has asked for it for a while") {
  StaleWindow window(0, 1000);
  CHECK(window.update(60, 1000) == 60);
  CHECK(window.update(3600, 1001) == 3600);
  CHECK(window.update(60, 1000 + StaleWindow::kHoldSeconds) == 3600);
  CHECK(window.update(60, 1001 + StaleWindow::kHoldSeconds) == 60);
}

TEST_CASE("a new server keeps the published window until its clients have had time to return") {
  StaleWindow window(3600, 1000);
  CHECK(window.update(0, 1001) == 3600);
  CHECK(window.update(0, 1000 + StaleWindow::kHoldSeconds) == 0);
}

TEST_CASE("no client can ask for more than the longest window") {
  CHECK(StaleWindow(UINT32_MAX, 1000).update(UINT32_MAX, 1000) == StaleWindow::kLongest);
}

}  // namespace
}  // namespace larder::server
