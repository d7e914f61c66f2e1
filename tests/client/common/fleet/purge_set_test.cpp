#include "client/common/fleet/purge_set.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <random>

#include "arena/support/base/error.hpp"
#include "client/common/valkey/cluster.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::fleet {
namespace {

Target name(std::string_view text) { return {dns::parse_name(text), false}; }
Target subtree(std::string_view text) { return {dns::parse_name(text), true}; }

void purge(PurgeSet& purges, std::span<const Target> targets) {
  for (const std::string& line : purges.lines_for(targets)) purges.add(line);
}

void purge(PurgeSet& purges, const Target& target) { purge(purges, {&target, 1}); }

std::vector<Target> names_under(std::string_view zone, std::size_t count) {
  std::vector<Target> targets;
  targets.reserve(count);
  for (std::size_t i = 0; i < count; ++i) targets.push_back(name(fmt::format("n{}.{}", i, zone)));
  return targets;
}

PurgeVersion version_of(const PurgeSet& purges, std::string_view text) {
  const auto purge_versions = std::make_unique<PurgeVersions>();
  purge_versions->publish(purges);
  return purge_versions->of(name(text).labels());
}

// Returns a set that the next purge will give a horizon.
PurgeSet full_set() {
  PurgeSet purges;
  for (std::size_t i = 0; i < PurgeSet::kMaxLines; ++i) {
    purges.add(fmt::format("{0:016x} name {0:016x} n{0}.example.", i));
  }
  return purges;
}

TEST_CASE("a purge changes the purge versions of the names that it covers, each time, and no others") {
  PurgeSet purges;
  purge(purges, name("example.com"));
  CHECK(version_of(purges, "Example.COM") != 0);
  CHECK(version_of(purges, "www.example.com") == 0);

  purge(purges, subtree("example.com"));
  const PurgeVersion first = version_of(purges, "a.b.example.com");
  CHECK(first != 0);
  purge(purges, subtree("example.com"));
  CHECK(version_of(purges, "a.b.example.com") != first);
  for (const char* other : {"com", "notexample.com", "example.com.net", "."}) CHECK(version_of(purges, other) == 0);

  purge(purges, subtree("."));
  CHECK(version_of(purges, "example.net") != 0);
}

TEST_CASE("purge versions are a format: hosts of every version must agree on them") {
  PurgeSet purges;
  purges.add("0000000000000001 subtree 0000000000000002 example.com.");
  CHECK(version_of(purges, "www.example.com") == 0x5b2b8ffd3b528dd8);
}

TEST_CASE("copies of a set agree in whatever order their lines arrive") {
  PurgeSet purges = full_set();
  std::vector<std::string> lines(purges.lines().begin(), purges.lines().end());
  for (const std::string& line : purges.lines_for(names_under("last.example", 1))) {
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
  CHECK(version_of(after, "n0.example") != 0);

  const std::vector<Target> news = after.targets_since(before);
  REQUIRE(news.size() == 1);
  CHECK(news[0].name == name("last.example").name);

  PurgeSet missed_one;
  std::for_each(std::next(before.lines().begin()), before.lines().end(), [&](auto& line) { missed_one.add(line); });
  CHECK(after.targets_since(missed_one).front().range().contains(text_bytes("\3orgA")));
}

TEST_CASE("lists of any allowed length keep the log short, and cost a host that is one list behind only their names") {
  constexpr std::size_t kMost = PurgeSet::kMaxTargets;
  PurgeSet log;
  PurgeSet one_behind;
  std::vector<Target> previous;
  for (const std::size_t count : std::to_array<std::size_t>({kMost, kMost, 96, 1, kMost, kMost, 47, kMost, 3})) {
    const std::vector<Target> list = names_under(fmt::format("z{}.example", log.lines().size()), count);
    const PurgeSet before = log;
    purge(log, list);
    CHECK(log.lines().size() <= PurgeSet::kMaxLines);
    CHECK(std::ranges::equal(log.targets_since(before), list, {}, &Target::name, &Target::name));
    previous.insert(previous.end(), list.begin(), list.end());
    CHECK(std::ranges::equal(log.targets_since(one_behind), previous, {}, &Target::name, &Target::name));
    one_behind = before;
    previous = list;
  }
}

TEST_CASE("each name of a list has a serial of its own") {
  std::set<std::string> serials;
  for (const std::string& line : PurgeSet().lines_for(names_under("example", 100))) serials.insert(line.substr(0, 16));
  CHECK(serials.size() == 100);
}

TEST_CASE("a list that is too long for the log is refused, with the limit and the remedy") {
  CHECK_NOTHROW(check_fits_in_log(2000));
  CHECK_THROWS_WITH_AS(check_fits_in_log(2001),
                       "the fleet's purge log takes at most 2000 names at once, and the list has 2001; split the list, "
                       "or purge a domain that holds the names with --subtree",
                       Error);
  CHECK_THROWS_AS(std::ignore = PurgeSet().lines_for(names_under("example", 2001)), Error);
}

TEST_CASE("a line that cannot be read purges everything") {
  for (const char* line : {"", "junk", "0000000000000001 type 0000000000000002 example.com.",
                           "0000000000000001 name 0000000000000002 a..b"}) {
    PurgeSet purges;
    purges.add(line);
    CHECK(version_of(purges, "example.net") != 0);
    CHECK(purges.targets_since({}).at(0).range().contains(text_bytes("\3orgA")));
  }
}

TEST_CASE("slots follow the cluster's specification") {
  CHECK(valkey::slot_of("123456789") == 0x31c3);
  CHECK(valkey::slot_of("a{123456789}b{c}") == 0x31c3);
  CHECK(valkey::slot_of("foo{{bar}}zap") == valkey::slot_of("{bar"));
  CHECK(valkey::slot_of("foo{}{bar}") != valkey::slot_of("bar"));
}

}  // namespace
}  // namespace larder::fleet
