#include "client/fleet/purge_set.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <random>

#include "client/dns/name.hpp"
#include "client/fleet/cluster.hpp"

namespace larder::fleet {
namespace {

Target name(std::string_view text) { return {dns::parse_name(text), false}; }
Target subtree(std::string_view text) { return {dns::parse_name(text), true}; }

void purge(PurgeSet& purges, const Target& target) {
  for (const std::string& line : purges.lines_for(target)) purges.add(line);
}

Stamp stamp_of(const PurgeSet& purges, std::string_view text) {
  const auto stamps = std::make_unique<Stamps>();
  stamps->publish(purges);
  return stamps->of(name(text).labels());
}

// One purge short of a horizon.
PurgeSet full_set() {
  PurgeSet purges;
  for (std::size_t i = 0; i < PurgeSet::kMaxLines; ++i) {
    purges.add(fmt::format("{0:016x} name {0:016x} n{0}.example.", i));
  }
  return purges;
}

TEST_CASE("a purge changes the stamps of the names that it covers, each time, and no others") {
  PurgeSet purges;
  purge(purges, name("example.com"));
  CHECK(stamp_of(purges, "Example.COM") != 0);
  CHECK(stamp_of(purges, "www.example.com") == 0);

  purge(purges, subtree("example.com"));
  const Stamp first = stamp_of(purges, "a.b.example.com");
  CHECK(first != 0);
  purge(purges, subtree("example.com"));
  CHECK(stamp_of(purges, "a.b.example.com") != first);
  for (const char* other : {"com", "notexample.com", "example.com.net", "."}) CHECK(stamp_of(purges, other) == 0);

  purge(purges, subtree("."));
  CHECK(stamp_of(purges, "example.net") != 0);
}

TEST_CASE("stamps are a format: hosts of every version must agree on them") {
  PurgeSet purges;
  purges.add("0000000000000001 subtree 0000000000000002 example.com.");
  CHECK(stamp_of(purges, "www.example.com") == 0x5b2b8ffd3b528dd8);
}

TEST_CASE("copies of a set agree in whatever order their lines arrive") {
  PurgeSet purges = full_set();
  std::vector<std::string> lines(purges.lines().begin(), purges.lines().end());
  for (const std::string& line : purges.lines_for(name("last.example"))) {
    lines.push_back(line);
    purges.add(line);
  }
  CHECK(purges.lines().size() == PurgeSet::kMaxLines / 2 + 2);
  for (unsigned seed = 0; seed < 5; ++seed) {
    std::ranges::shuffle(lines, std::mt19937(seed));
    PurgeSet copy;
    for (const std::string& line : lines) copy.add(line);
    CHECK(copy.lines() == purges.lines());
  }
}

TEST_CASE("a horizon brings no purged value back, and empties only a cache that missed what it hides") {
  const PurgeSet before = full_set();
  PurgeSet after = before;
  purge(after, name("last.example"));
  CHECK(stamp_of(after, "n0.example") != 0);

  const std::vector<Target> news = after.targets_since(before);
  REQUIRE(news.size() == 1);
  CHECK(news[0].name == name("last.example").name);

  PurgeSet missed_one;
  std::for_each(std::next(before.lines().begin()), before.lines().end(), [&](auto& line) { missed_one.add(line); });
  CHECK(after.targets_since(missed_one).front().range().contains(text_bytes("\3orgA")));
}

TEST_CASE("a line that cannot be read purges everything") {
  for (const char* line : {"", "junk", "0000000000000001 type 0000000000000002 example.com.",
                           "0000000000000001 name 0000000000000002 a..b"}) {
    PurgeSet purges;
    purges.add(line);
    CHECK(stamp_of(purges, "example.net") != 0);
    CHECK(purges.targets_since({}).at(0).range().contains(text_bytes("\3orgA")));
  }
}

TEST_CASE("slots follow the cluster's specification") {
  CHECK(slot_of("123456789") == 0x31c3);
  CHECK(slot_of("a{123456789}b{c}") == 0x31c3);
  CHECK(slot_of("foo{{bar}}zap") == slot_of("{bar"));
  CHECK(slot_of("foo{}{bar}") != slot_of("bar"));
}

}  // namespace
}  // namespace larder::fleet
