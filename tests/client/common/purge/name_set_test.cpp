#include "client/common/purge/name_set.hpp"

#include <doctest/doctest.h>

#include "arena/support/base/random.hpp"
#include "client/cachedb/format/unbound_entry.hpp"
#include "client/lib/dns/key.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::purge {
namespace {

bool covers(const NameSet& names, Bytes key, const std::string& value) {
  const arena::EntryFields item{key, text_bytes(value)};
  std::vector<std::uint8_t> bytes(arena::entry_size(item) + arena::kLongHeaderBytes);
  arena::write_entry(item, bytes.data());
  return names.covers(arena::Entry(bytes.data()));
}

TEST_CASE("a set covers an entry just if one of its targets has the entry's name") {
  FastRandom random(1);
  const auto random_name = [&] {
    constexpr std::array kLabels = {"a", "B", "ab", "b", "A", "a-rather-long-label-of-over-16"};
    std::string text;
    for (auto count = random.next() % 4 + 1; count > 0; --count)
      text.append(kLabels[random.next() % kLabels.size()]) += '.';
    return dns::parse_name(text);
  };
  const dns::UnboundKey unbound_key = *dns::UnboundKey::parse(std::string(64, 'A'), 0);
  std::array<unsigned, 2> outcomes{};
  for (unsigned trial = 0; trial < 200; ++trial) {
    std::vector<Target> targets;
    for (unsigned i = 0; i <= trial % 12; ++i) targets.push_back({random_name(), random.next() % 4 == 0});
    const NameSet names(targets);
    for (unsigned i = 0; i < 50; ++i) {
      const std::string name = random_name();
      const bool expected = std::ranges::any_of(targets, [&](const Target& target) {
        return (target.subtree ? dns::is_within : dns::same_name)(text_bytes(name), text_bytes(target.name));
      });
      const dns::Key key(dns::Query::about(text_bytes(name), dns::Type::any), {true, "tag"});
      REQUIRE(covers(names, key.bytes(), "") == expected);
      REQUIRE(covers(names, unbound_key.bytes(), '\0' + name + "type and entry") == expected);
      ++outcomes[expected ? 1 : 0];
    }
  }
  CHECK(outcomes[0] > 1000);
  CHECK(outcomes[1] > 1000);
}

TEST_CASE("the root's subtree covers keys of every key space, and the root alone does not") {
  const std::string other_space("\0\2key", 5);
  CHECK(covers(NameSet(std::vector<Target>(1)), text_bytes(other_space), ""));
  CHECK_FALSE(covers(NameSet(std::vector{Target{.subtree = false}}), text_bytes(other_space), ""));
}

}  // namespace
}  // namespace larder::purge
