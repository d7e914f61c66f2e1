#include "client/common/valkey/slot_map.hpp"

#include <doctest/doctest.h>

namespace larder::valkey {
namespace {

using program::Address;

Reply text(std::string value) { return {Reply::Kind::text, std::move(value)}; }
Reply number(std::int64_t value) { return {Reply::Kind::number, {}, value}; }
Reply list(std::vector<Reply> items) { return {Reply::Kind::list, {}, 0, std::move(items)}; }

// A null `endpoint` stands for nil, and a null `ip` for no metadata.
Reply node(const char* endpoint, std::int64_t port, const char* ip = nullptr) {
  return list({endpoint != nullptr ? text(endpoint) : Reply(), number(port), text("id"),
               ip != nullptr ? list({text("hostname"), text("ip"), text("ip"), text(ip)}) : list({})});
}

// Each primary gets one slot.
SlotMap map_of(const std::vector<Reply>& primaries, std::string_view from = "192.0.2.1:6379") {
  Reply reply = list({});
  for (const Reply& primary : primaries) {
    const Reply slot = number(std::ssize(reply.items));
    reply.items.push_back(list({slot, slot, primary}));
  }
  return SlotMap::parse(reply, Address::parse(from));
}

std::string addresses(const SlotMap& map) {
  std::string all;
  for (const SlotMap::Range& range : map.ranges) all += (all.empty() ? "" : " ") + range.primary.text();
  return all;
}

std::string targets(const SlotMap& map, const std::string& error) {
  const std::optional<Redirection> redirection = Redirection::parse(Reply::failure(error));
  if (!redirection) return "";
  std::string all;
  for (const Address& address : map.targets_of(*redirection, Address::parse("192.0.2.1:6379"))) {
    all += (all.empty() ? "" : " ") + address.text();
  }
  return all;
}

TEST_CASE("a node's address is its endpoint if that is an IP address, and else the one in its metadata") {
  const SlotMap map = map_of({node("192.0.2.1", 6379), node("b.example", 6379, "192.0.2.2"),
                              node("?", 6379, "2001:db8::3"), node(nullptr, 6379, "192.0.2.4")});
  CHECK(addresses(map) == "192.0.2.1:6379 192.0.2.2:6379 [2001:db8::3]:6379 192.0.2.4:6379");
  CHECK(!map.lacks_addresses);
}

TEST_CASE("a node that does not know its own IP address is on the host that was asked") {
  CHECK(addresses(map_of({node("", 7000)})) == "192.0.2.1:7000");
  CHECK(addresses(map_of({node("a.example", 7000, "")})) == "192.0.2.1:7000");
}

TEST_CASE("a node with only a name, or with a bad port, is left out") {
  for (const Reply& bad : {node("a.example", 6379), node("a.example", 6379, "a.example"), node("192.0.2.3", 65536)}) {
    const SlotMap map = map_of({bad, node("192.0.2.2", 6379)});
    CHECK(addresses(map) == "192.0.2.2:6379");
    CHECK(map.lacks_addresses);
  }
}

TEST_CASE("nodes with no endpoints are reached through a proxy only if their ports tell them apart") {
  const std::vector<Reply> own_ports{node(nullptr, 7001, "192.0.2.1"), node(nullptr, 7002, "192.0.2.2")};
  CHECK(addresses(map_of(own_ports, "192.0.2.1:7001")) == "192.0.2.1:7001 192.0.2.2:7002");
  CHECK(addresses(map_of(own_ports, "192.0.2.9:7001")) == "192.0.2.9:7001 192.0.2.9:7002");
  const std::vector<Reply> one_port{node(nullptr, 6379, "192.0.2.1"), node(nullptr, 6379, "192.0.2.2")};
  CHECK(addresses(map_of(one_port, "192.0.2.9:6379")) == "192.0.2.1:6379 192.0.2.2:6379");
}

TEST_CASE("a redirection leads to the other primaries that have its endpoint and port") {
  const SlotMap map =
      map_of({node("?", 6379, "192.0.2.1"), node("?", 6379, "192.0.2.2"), node("c.example", 6379, "192.0.2.3"),
              node(nullptr, 6379, "192.0.2.4"), node(nullptr, 6379, "192.0.2.5")});
  CHECK(targets(map, "MOVED 1 2001:db8::9:7000") == "[2001:db8::9]:7000");
  CHECK(targets(map, "ASK 1 c.example:6379") == "192.0.2.3:6379");
  CHECK(targets(map, "ASK 1 ?:6379") == "192.0.2.2:6379");
  CHECK(targets(map, "ASK 1 :7000") == "192.0.2.1:7000");
  CHECK(targets(map, "ASK 1 :6379") == "192.0.2.4:6379 192.0.2.5:6379");
  for (const char* unclear : {"ASK 1 c.example:7000", "ASK 1 d.example:6379", "ASK 1", "ERR ?:6379"}) {
    CHECK(targets(map, unclear).empty());
  }
}

}  // namespace
}  // namespace larder::valkey
