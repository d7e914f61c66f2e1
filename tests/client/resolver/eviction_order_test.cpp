#include "client/resolver/listeners/eviction_order.hpp"
#include "arena/support/base/random.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <memory>

namespace larder::resolver {
namespace {

TEST_CASE("the connection to close is the one that a search by the four rules finds") {
  struct Connection {
    std::uint8_t client;
    bool is_waiting;
    std::uint64_t last_active;
    std::unique_ptr<EvictionOrder::Place> place;
  };
  constexpr std::uint8_t kClients = 8;
  const auto may_ask = [](std::uint8_t client) { return client != 0; };
  EvictionOrder order;
  std::map<std::uint64_t, Connection> open;
  std::array<std::uint64_t, kClients> client_last_active{};
  FastRandom random(1);

  for (std::uint64_t step = 1; step <= 3000; ++step) {
    std::uint8_t client = random.next() % kClients;
    if (open.size() <= 1 + random.next() % 30) {
      const std::array<std::uint8_t, 4> ip{10, 0, 0, client};
      open[step] = {client, false, step, std::make_unique<EvictionOrder::Place>(order, step, ip, may_ask(client))};
    } else if (const auto some = std::next(open.begin(), random.next() % open.size()); random.next() % 3 == 0) {
      client = some->second.client;
      open.erase(some);
    } else {
      client = some->second.client;
      some->second.last_active = step;
      some->second.place->touch(some->second.is_waiting = random.next() % 2 == 0);
    }
    client_last_active[client] = step;

    std::array<int, kClients> held{};
    for (const auto& [id, connection] : open) ++held[connection.client];
    const auto priority = [&](const auto& element) {
      const Connection& it = element.second;
      return std::tuple(may_ask(it.client), -held[it.client], it.is_waiting, client_last_active[it.client],
                        it.last_active);
    };
    REQUIRE(order.first() == std::ranges::min_element(open, {}, priority)->first);
  }
}

}  // namespace
}  // namespace larder::resolver
