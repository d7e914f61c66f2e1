#include "client/resolver/worker/pending_queries.hpp"

#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

struct TableTest {
  Route route;
  PendingQueries table;
  dns::Query query = query_for("www.example.com");
};

TEST_CASE_FIXTURE(TableTest, "refreshes fill at most three quarters of the table, and a closed miss leaves room") {
  while (table.has_room_for_refresh()) table.open(std::to_string(table.size()), route, query);
  CHECK(table.size() == 3072);
  while (table.has_room_for_miss()) table.open(std::to_string(table.size()), route, query);
  CHECK(table.size() == 4096);
  table.close(*table.find("0"));
  CHECK(table.find("0") == nullptr);
  CHECK(table.has_room_for_miss());
}

TEST_CASE_FIXTURE(TableTest, "only the waiters that got a reply leave, and make room for others") {
  PendingQuery& pending = table.open("key", route, query);
  for (query.id = 0; table.has_room_for_waiter(pending); ++query.id) table.join(pending, {query, {}});
  CHECK(pending.waiters.size() == 16384);

  table.deliver(pending, [](const Waiter& waiter) { return waiter.query.id == 0; });
  CHECK(pending.waiters.front().query.id == 1);
  CHECK(table.has_room_for_waiter(pending));
  table.join(pending, {query, {}});
  CHECK_FALSE(table.has_room_for_waiter(pending));
}

TEST_CASE_FIXTURE(TableTest, "a flood of one question leaves room for four clients at each other question") {
  PendingQuery& flooded = table.open("flooded", route, query);
  while (table.has_room_for_waiter(flooded)) table.join(flooded, {query, {}});
  PendingQuery& other = table.open("other", route, query);
  while (table.has_room_for_waiter(other)) table.join(other, {query, {}});
  CHECK(other.waiters.size() == 4);
}

}  // namespace
}  // namespace larder::resolver
