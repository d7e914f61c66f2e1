// These tests stop the server's own code after every store that it makes to the arena.
#include <map>

#include "reliability/tiny_arena.hpp"
#include "reliability/tripwire.hpp"

namespace larder::reliability {
namespace {

using arena::Counter;

// Returns every state that the arena passes through, from the one before `work` to the one after.
std::vector<Image> states_during(const TinyArena& tiny, const std::function<void()>& work) {
  std::vector<Image> states{tiny.image()};
  const auto note = [&] {
    if (!same_bytes(states.back(), tiny.memory())) states.push_back(tiny.image());
  };
  const Tripwire wire(tiny.memory(), Tripwire::On::store, note);
  work();
  note();
  return states;
}

using Reached = std::map<std::string, std::size_t>;  // It counts the stops in each kind of work.

class CrashTrial {
 public:
  CrashTrial(std::uint64_t seed, Reached& reached) : live_(seed), wreck_(seed), random_(seed), reached_(reached) {}

  // Small entries make the index grow. Larger ones then make it shrink, and a few keys at the end leave much to
  // compact.
  void run(unsigned steps) {
    for (std::uint32_t id = 0; id < TinyArena::kIds; ++id) insert(id, ++version_ | specimens::kBare, 1000, 0);
    for (unsigned step = 0; step < steps; ++step) {
      now_ += step % 16 == 0 ? 1 : 0;
      const std::uint32_t id = random_.next() % (step < steps * 3 / 4 ? TinyArena::kIds : 24);
      const std::uint32_t dice = random_.next() % 16;
      if (dice == 0) {
        erase(id);
      } else if (dice == 1) {
        check_work(std::nullopt, [&] { store_.compact_one_segment(now_); });
      } else {
        insert(id, ++version_, dice < 5 ? 3 : 1000, dice % 3 == 0 ? 1 : 0);
      }
    }
  }

 private:
  void insert(std::uint32_t id, std::uint32_t version, Seconds ttl, arena::Heat heat) {
    check_work(id, [&] { specimens::put(store_, id, version, now_, ttl, heat); });
    REQUIRE(published_[id] == version);
  }

  void erase(std::uint32_t id) {
    while (id != 0 && !published_[id]) --id;
    const std::string key = specimens::key(id);
    check_work(id, [&] { store_.erase(text_bytes(key), live_.arena().hash(text_bytes(key))); });
    REQUIRE(!published_[id]);
  }

  void check_work(std::optional<std::uint32_t> subject, const std::function<void()>& work) {
    const std::vector<Image> states = states_during(live_, work);
    const Contents before = std::exchange(published_, live_.contents());
    wreck_.load(states.front());
    note_what_was_reached(states.size() - 1);
    const std::uint64_t dropped = rise(Counter::evictions) + rise(Counter::expirations);
    REQUIRE(count_of(published_) + dropped + rise(Counter::purged) + rise(Counter::replacements) ==
            count_of(before) + rise(Counter::inserts));

    for (const Image& state : std::span(states).subspan(1)) {
      wreck_.load(state);
      const Contents seen = wreck_.contents();
      for (std::uint32_t id = 0; id < seen.size(); ++id) {
        const bool evicted_to_make_its_own_room = id == subject && dropped != 0 && !seen[id];
        const bool is_new = seen[id] == published_[id] && (id == subject || !seen[id]);
        if (seen[id] != before[id] && !is_new && !evicted_to_make_its_own_room) FAIL("readers lost specimen ", id);
      }
      wreck_.require_sound();
      if (random_.next() % 128 == 0) check_interrupted_recovery(seen);
      wreck_.load(state);
      check_recovery(seen);
    }
  }

  void check_recovery(const Contents& published) {
    server::Store successor(wreck_.arena(), now_);
    REQUIRE(!successor.damage_at_start().any());
    REQUIRE(wreck_.contents() == published);
    REQUIRE(successor.entries() == count_of(published));
    // The recovered store's private records must be right too, which only further work shows.
    const unsigned inserts = random_.next() % 64 == 0 ? 300 : 1;
    for (unsigned i = 0; i < inserts; ++i)
      REQUIRE(specimens::put(successor, random_.next() % TinyArena::kIds, i, now_));
    wreck_.require_sound();
  }

  void check_interrupted_recovery(const Contents& published) {
    for (const Image& state : states_during(wreck_, [&] { const server::Store successor(wreck_.arena(), now_); })) {
      wreck_.load(state);
      REQUIRE(wreck_.contents() == published);
      wreck_.require_sound();
      check_recovery(published);
      ++reached_["recovery"];
    }
  }

  // These two compare the live arena with the wreck, which holds the state before the work.
  [[nodiscard]] std::uint64_t rise(Counter counter) const {
    return live_.arena().header().count(counter) - wreck_.arena().header().count(counter);
  }

  void note_what_was_reached(std::size_t stops) {
    std::map<std::string, bool> did = {{"insert", rise(Counter::inserts) > rise(Counter::replacements)},
                                       {"replace", rise(Counter::replacements) != 0},
                                       {"erase", rise(Counter::purged) != 0},
                                       {"expire", rise(Counter::expirations) != 0},
                                       {"evict", rise(Counter::evictions) != 0},
                                       {"compact", rise(Counter::moved) != 0 && rise(Counter::evictions) == 0},
                                       {"any work", true}};
    for (std::uint32_t shard = 0; shard < live_.arena().geometry().shard_count(); ++shard) {
      const arena::ShardPointer from = wreck_.arena().shard_pointer(shard);
      const arena::ShardPointer to = live_.arena().shard_pointer(shard);
      did["index growth"] |= from.bucket_count() != 0 && to.bucket_count() > from.bucket_count();
      did["index shrinking"] |= to.bucket_count() < from.bucket_count();
      did["index move"] |= to != from && to.bucket_count() == from.bucket_count();
    }
    for (const auto& [what, happened] : did) reached_[what] += happened ? stops : 0;
  }

  TinyArena live_;
  TinyArena wreck_;
  FastRandom random_;
  Reached& reached_;
  Time now_ = kStart;
  server::Store store_{live_.arena(), now_};
  std::uint32_t version_ = 0;
  Contents published_ = Contents(TinyArena::kIds);
};

TEST_CASE("wherever the server stops, readers see right answers and recovery loses nothing" *
          doctest::skip(!Tripwire::kSupported)) {
  Reached reached{{"recovery", 0}};
  for (unsigned seed = 1; seed <= soak_factor(); ++seed) {
    CAPTURE(seed);
    CrashTrial(seed, reached).run(500);
  }
  std::string summary;
  for (const auto& [work, stops] : reached) {
    summary += " " + work + " " + std::to_string(stops) + ";";
    CHECK(stops != 0);
  }
  MESSAGE("stops in:", summary);
}

TEST_CASE("a recovery that stops while it mends damage ends as one that did not" *
          doctest::skip(!Tripwire::kSupported)) {
  const TinyArena tiny(1);
  server::Store store(tiny.arena(), kStart);
  for (std::uint32_t id = 0; id < 100; ++id) specimens::put(store, id, 1, kStart);
  const arena::Arena arena = tiny.arena();
  arena.header().superblock.hash_seed = 0;
  arena.shard_table(0) = 0;
  arena.label(arena.shard_pointer(1)).checksum = 0;
  arena.buckets(arena.shard_pointer(2))[0].hint_words[0] = 0;
  arena.buckets(arena.shard_pointer(3))[0].slots[0] += 1;

  const std::vector<Image> states = states_during(tiny, [&] { const server::Store successor(arena, kStart); });
  const Contents mended = tiny.contents();
  CHECK(count_of(mended) == 99);
  for (const Image& state : states) {
    tiny.load(state);
    const server::Store successor({tiny.memory(), arena::read_superblock(tiny.memory(), "arena")}, kStart);
    REQUIRE(tiny.contents() == mended);
    tiny.require_sound();
  }
}

}  // namespace
}  // namespace larder::reliability
