#include "client/resolver/worker/pending_queries.hpp"

#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

struct TableTest {
  std::size_t fill(const Route& route) {
    const std::size_t before = table.size();
    while (table.has_room_for_miss(route)) table.open(std::to_string(table.size()), route, query);
    return table.size() - before;
  }

  std::array<Route, 2> routes;
  PendingQueries table{routes};
  dns::Query query = query_for("www.example.com");
};

TEST_CASE_FIXTURE(TableTest,
                  "one route fills at most three quarters of the table, and a closed miss gives its place back") {
  CHECK(fill(routes[0]) == 3072);
  CHECK(fill(routes[1]) == 1024);
  table.close(*table.find("0"));
  CHECK(table.find("0") == nullptr);
  CHECK(table.has_room_for_miss(routes[0]));
}

TEST_CASE_FIXTURE(TableTest, "only the waiters that got a reply leave, and make room for others") {
  PendingQuery& pending = table.open("key", routes[0], query);
  for (query.id = 0; table.has_room_for_waiter(); ++query.id) table.join(pending, {query, {}});
  CHECK(pending.waiters.size() == 16384);

  table.deliver(pending, [](const Waiter& waiter) { return waiter.query.id == 0; });
  CHECK(pending.waiters.front().query.id == 1);
  CHECK(table.has_room_for_waiter());
  table.join(pending, {query, {}});
  CHECK_FALSE(table.has_room_for_waiter());
}

}  // namespace
}  // namespace larder::resolver
