// Fuzzes a used arena with any damage, with or without a server at work on it. Readers must stay within
// bounds, and recovery must leave an arena that is sound and goes on working.
#include "arena/prefetcher.hpp"
#include "arena/scan/verify.hpp"
#include "arena/support/base/error.hpp"
#include "fuzz/fuzz.hpp"
#include "reliability/specimens.hpp"
#include "server/host/arena_file.hpp"
#include "server/store/store.hpp"

namespace larder::server {
namespace {

using fuzz::insist;

constexpr Time kNow = kBootTime + 100;
constexpr std::uint32_t kKeys = 400;

struct alignas(kCacheLineBytes) Memory {
  std::array<std::uint8_t, 24 * kKiB> bytes;
};

arena::Arena arena_in(Memory& memory) { return {memory.bytes, arena::make_superblock({sizeof memory, 10}, 1, {})}; }

void churn(Store& store, std::uint32_t seed, unsigned inserts, Time now) {
  FastRandom random(seed);
  for (unsigned i = 0; i < inserts; ++i) {
    const std::uint32_t bits = random.next();
    specimens::put(store, bits % kKeys, i, now, i % 4 == 0 ? 2 : 1000, i % 3 == 0 ? 1 : 0);
  }
}

const Memory& used_memory(bool full) {
  static const auto used = [] {
    std::array<Memory, 2> memories{};
    for (const unsigned i : {0, 1}) {
      format_arena(arena_in(memories[i]));
      Store store(arena_in(memories[i]), kNow);
      churn(store, 1, i == 0 ? 20 : 1000, kNow);
    }
    return memories;
  }();
  return used[full ? 1 : 0];
}

// Checksums would hide most damage from the code behind them, so some steps forge what they write.
void damage(Memory& memory, fuzz::Script& script) {
  const arena::Arena arena = arena_in(memory);
  const std::uint8_t step = script.byte();
  const auto pointer = [&] {
    return MutableBytes(memory.bytes).subspan(script.number<std::uint16_t>() % sizeof memory);
  };
  const MutableBytes to = pointer();
  const std::size_t size = std::min<std::size_t>(script.byte(), to.size());
  const std::uint32_t shard = step / 8 % arena.geometry().shard_count();
  switch (step % 8) {
    case 0: to[0] ^= static_cast<std::uint8_t>(size); break;
    case 1: copy_bytes(to.data(), script.bytes(size)); break;
    case 2: std::memset(to.data(), script.byte(), std::min(size * 8, to.size())); break;
    case 3: {
      const Bytes from = pointer();
      std::memmove(to.data(), from.data(), std::min(size, from.size()));
      break;
    }
    case 4: {
      const auto forged = arena::ShardPointer::at(to.data() - arena.at(0), size % 16, script.byte());
      if (!arena.buckets(forged).empty() && script.byte() % 2 == 0) write_label(arena, shard, forged);
      arena.shard_table(shard) = forged.word;
      break;
    }
    case 5:
      if (const auto buckets = arena.buckets(arena.shard_pointer(shard)); !buckets.empty()) {
        auto& slots = buckets[size % buckets.size()].slots;
        slots[size % slots.size()] = step % 16 < 8 ? slots[0].load() : arena.offset_at(to.data() - arena.at(0));
      }
      break;
    case 6: {
      const std::string key = specimens::key(script.byte());
      const arena::EntryFields fields{text_bytes(key), script.bytes(size), kNow + 50};
      if (fields.within_limits() && arena::entry_size(fields) <= to.size()) arena::write_entry(fields, to.data());
      break;
    }
    default:
      memory.bytes[size % sizeof(arena::Superblock)] = script.byte();
      arena.header().superblock.checksum = arena.header().superblock.expected_checksum();
      break;
  }
}

bool holds(const arena::Arena& arena, std::uint32_t id) {
  static arena::EntryBuffer buffer;
  const std::string key = specimens::key(id);
  arena::LookupPrefetcher prefetcher(arena.hash(text_bytes(key)));
  arena::prefetch_batch(arena, {&prefetcher, 1});
  const bool fetched = prefetcher.fetch(arena, text_bytes(key), buffer);
  const bool found = arena::find(arena, text_bytes(key), prefetcher.hash(), buffer);
  insist(found || !fetched, "a prefetcher finds nothing that a search does not");
  return found;
}

void insist_sound(const Store& store) {
  const arena::Findings findings = arena::verify(store.arena());
  insist(findings.faults == 0, findings.examples.empty() ? "" : findings.examples[0].c_str());
  insist(findings.entries == store.entries(), "the server counts the entries that readers find");
}

void check_arena(Bytes input) {
  static Memory memory;
  fuzz::Script script(input);
  const std::uint8_t mode = script.byte();
  memory = used_memory((mode & 1) != 0);
  std::optional<Store> store;
  if ((mode & 2) != 0) store.emplace(arena_in(memory), kNow);
  while (!script.done()) damage(memory, script);
  if (store) churn(*store, mode, 60, kNow + 1);

  std::optional<arena::Arena> arena;
  try {
    arena.emplace(memory.bytes, arena::read_superblock(memory.bytes, "arena"));
  } catch (const Error&) {
    return;
  }
  for (std::uint32_t id = mode; id < kKeys; id += 16) holds(*arena, id);
  insist(arena::verify(*arena).examples.size() <= arena::Findings::kMaxExamples, "verify is brief");

  insist_sound(store.emplace(*arena, kNow + 2));
  churn(*store, mode + 1, mode & 0xfc, kNow + 3);
  for (unsigned rounds = 0; store->compact_one_segment(kNow + 10); ++rounds) insist(rounds < 100, "tidying ends");
  insist(specimens::put(*store, 0, 0, kNow + 10) && holds(*arena, 0), "a recovered arena takes inserts");
  insist_sound(*store);
}

}  // namespace
}  // namespace larder::server

LARDER_FUZZ_TARGET(larder::server::check_arena)
