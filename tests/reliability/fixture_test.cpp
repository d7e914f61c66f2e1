// These tests open the files in tests/fixtures/, which earlier versions wrote. A failure means that a change would
// break users' caches.
#include <fstream>

#include "arena/scan/snapshot.hpp"
#include "client/lib/dns/encoder.hpp"
#include "client/lib/dns/reply.hpp"
#include "reliability/tiny_arena.hpp"
#include "server/jobs/purge_log.hpp"
#include "support/memory_arena.hpp"

namespace larder::reliability {
namespace {

constexpr std::uint32_t kFixtureSpecimens = 800;
constexpr std::uint32_t kFixtureHotSpecimens = 100;
constexpr std::size_t kFixtureResponses = 9;

std::string fixture_path(const std::string& name) { return LARDER_FIXTURES "/format-1/" + name; }

std::string fixture(const std::string& name) {
  std::ifstream file(fixture_path(name), std::ios::binary | std::ios::ate);
  REQUIRE(file.is_open());
  std::string bytes(file.tellg(), '\0');
  file.seekg(0).read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  return bytes;
}

// Returns both clocks as they stood when the files were made, from the snapshot's header.
Instant fixture_instant() {
  const std::string header = fixture("snapshot");
  return {load_unaligned<Time>(&text_bytes(header)[12]), load_unaligned<std::int64_t>(&text_bytes(header)[16])};
}

std::string whole_response(Bytes key, const dns::Answer& entry) {
  std::vector<std::uint8_t> out(dns::kMaxMessageBytes);
  const std::optional<dns::KeyParts> parts = dns::parse_key(key);
  return std::string(as_text({out.data(), parts ? write_stored_response(*parts, entry, entry.stored_at(), out) : 0}));
}

// Each response must be under the key that today's code gives it, and come out as it would if stored today.
void check_fixture_answers(const arena::Arena& arena, arena::EntryBuffer& buffer) {
  const std::string responses = fixture("responses");
  dns::Encoder encoder;
  std::size_t checked = 0;
  for (Bytes rest = text_bytes(responses); !rest.empty(); rest = rest.subspan(2 + dns::read16(rest.data()))) {
    const dns::Encoded& today = encoder.encode(rest.subspan(2, dns::read16(rest.data())), {}, {}, kStart);
    const dns::Key key(today.query, {today.query.checking_disabled(),
                                     {},
                                     today.query.subnet ? dns::SubnetScope::subnet : dns::SubnetScope::no_subnet,
                                     today.query.subnet.value_or(dns::Subnet{})});
    REQUIRE(arena::find(arena, key.bytes(), arena.hash(key.bytes()), buffer));
    const auto entry = dns::Answer::parse(buffer.entry().value(), buffer.entry().discard_at());
    const std::string expected = whole_response(key.bytes(), today.answer());
    CHECK(!expected.empty());
    CHECK(whole_response(key.bytes(), entry.value_or(dns::Answer{})) == expected);
    ++checked;
  }
  CHECK(checked == kFixtureResponses);
}

void check_fixture_contents(const arena::Arena& arena) {
  static arena::EntryBuffer buffer;
  const arena::Findings findings = arena::verify(arena);
  CHECK(findings.faults == 0);
  CHECK(findings.entries == kFixtureSpecimens + kFixtureResponses + 1);  // The extra one is a list of subnets.
  for (std::uint32_t id = 0; id < kFixtureSpecimens; ++id) {
    const std::string key = specimens::key(id);
    REQUIRE(arena::find(arena, text_bytes(key), arena.hash(text_bytes(key)), buffer));
    CHECK(specimens::version_of(buffer.entry().fields()) == 1U);
    CHECK(buffer.entry().heat() == (id < kFixtureHotSpecimens ? 1 : 0));
  }
  check_fixture_answers(arena, buffer);
}

TEST_CASE("an arena of format 1, whose server was killed, is read and recovered whole") {
  const std::string file = fixture("arena");
  std::vector<arena::Bucket> aligned(file.size() / sizeof(arena::Bucket));
  const MutableBytes memory(reinterpret_cast<std::uint8_t*>(aligned.data()), file.size());
  copy_bytes(memory.data(), text_bytes(file));
  const arena::Arena arena(memory, arena::read_superblock(memory, "arena"));
  check_fixture_contents(arena);

  const server::Store store(arena, fixture_instant().time);
  CHECK(!store.damage_at_start().any());
  CHECK(arena.header().count(arena::Counter::purged) == 1);
  check_fixture_contents(arena);
}

TEST_CASE("a snapshot and a purge log of format 1 are restored whole") {
  const Instant now = fixture_instant();
  const server::PurgeLog purges(fixture_path("snapshot.purges"));
  test::MemoryArena restored(arena::Geometry(kMiB, 14));
  const arena::SnapshotReport report = arena::read_snapshot(fixture_path("snapshot"), now, [&](const auto& fields) {
    if (!purges.purged().contains(fields.key)) restored.store().put(fields, now.time);
  });
  CHECK(report.warnings.empty());
  CHECK(report.entries == restored.store().entries() + 1);
  check_fixture_contents(restored.arena());
}

}  // namespace
}  // namespace larder::reliability
