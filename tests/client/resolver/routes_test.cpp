#include "client/resolver/sources/routes.hpp"

#include "tests/client/resolver/fakes.hpp"

namespace larder::resolver {
namespace {

std::string zone_for(const Routes& routes, const std::string& name, dns::Type type = dns::Type::a) {
  const Route* route = routes.find(query_for(name, type));
  return route == nullptr ? "none" : dns::name_text(text_bytes(route->zone));
}

TEST_CASE("a name goes to the longest zone that holds it, by whole labels and in any letter case") {
  const Routes routes(config_with({{".", {"192.0.2.1"}}, {"corp", {"192.0.2.2"}}, {"lab.corp", {"192.0.2.3"}}}),
                      nullptr);
  CHECK(zone_for(routes, "a.LAB.Corp") == "lab.corp.");
  CHECK(zone_for(routes, "lab.corp") == "lab.corp.");
  CHECK(zone_for(routes, "biolab.corp") == "corp.");
  CHECK(zone_for(routes, "corp.example") == ".");
}

TEST_CASE("a name outside every zone has no route") {
  CHECK(zone_for(Routes(config_with({{"corp", {"192.0.2.1"}}}), nullptr), "example.com") == "none");
}

TEST_CASE("the DS record of a zone is asked of the parent's upstreams, if there are any") {
  const Routes routes(config_with({{"corp", {"192.0.2.1"}}, {"lab.corp", {"192.0.2.2"}}}), nullptr);
  CHECK(zone_for(routes, "lab.corp", dns::Type::ds) == "corp.");
  CHECK(zone_for(routes, "a.lab.corp", dns::Type::ds) == "lab.corp.");
  CHECK(zone_for(routes, "corp", dns::Type::ds) == "corp.");
}

TEST_CASE("an upstream has one health across zones, and keeps it across a reload") {
  const Routes before(config_with({{".", {"192.0.2.1"}}, {"corp", {"192.0.2.1:53"}}}), nullptr);
  REQUIRE(before.upstreams().size() == 1);
  before.upstreams()[0]->health->record_unreachable(kTestStart);

  const Routes after(config_with({{".", {"192.0.2.1", "tcp://192.0.2.1"}}}), &before);
  CHECK(after.upstreams().at(0)->health->is_down());
  CHECK_FALSE(after.upstreams().at(1)->health->is_down());
}

TEST_CASE("a route is public if it has upstreams, and all of them have public addresses") {
  const auto is_public = [](const std::vector<std::string>& upstreams) {
    return Routes(config_with({{".", upstreams}}), nullptr).all().at(0).is_public;
  };
  CHECK(is_public({"192.0.2.1", "tls://2001:db8::1"}));
  CHECK_FALSE(is_public({}));
  for (const char* other : {"127.0.0.53", "::1", "10.0.0.1", "100.100.100.100", "169.254.0.1", "fd00::1", "fe80::1%lo"})
    CHECK_FALSE(is_public({"192.0.2.1", other}));
}

TEST_CASE("one link-local address is another upstream on each interface, whether or not that exists") {
  const Routes routes(config_with({{".", {"fe80::1%wan0", "[fe80::1%vpn0]:53", "fe80::1%77"}}}), nullptr);
  REQUIRE(routes.upstreams().size() == 3);
  CHECK(routes.upstreams()[1]->text == "[fe80::1%vpn0]:53");
  CHECK(routes.upstreams()[2]->text == "[fe80::1%77]:53");
  const Address& first = routes.upstreams()[0]->endpoint.address;
  CHECK(first == Address::parse(first.text()));
  CHECK(first != routes.upstreams()[1]->endpoint.address);
  for (const char* bad : {"fe80::1%", "fe80::1%a b", "fe80::1%sixteen-letters0", "2001:db8::1%lo", "192.0.2.1%lo"})
    CHECK_THROWS_AS((void)Endpoint::parse(bad), Error);
}

TEST_CASE("a probe that comes back takes an upstream out of use for 30 seconds only if it was for the whole zone") {
  const Routes routes(config_with({{".", {"192.0.2.1"}}}), nullptr);
  const Route& route = routes.all()[0];
  const RouteTarget& target = route.targets[0];
  CHECK_FALSE(routes.detect_loop(query_for("larder-loop-0000000000000000", dns::Type::hinfo), kTestStart));

  CHECK(routes.detect_loop(loop_probe(target, query_for("example.com").name()).value(), kTestStart));
  CHECK(target.loop->looping_until.get() < kTestStart);
  CHECK(routes.detect_loop(loop_probe(target, text_bytes(route.zone)).value(), kTestStart));
  CHECK(target.loop->looping_until.get() == kTestStart + 30s);
}

}  // namespace
}  // namespace larder::resolver
