#include <doctest/doctest.h>

#include <map>
#include <random>

#include "arena/scan/verify.hpp"
#include "tests/support/memory_arena.hpp"

namespace larder::server {
namespace {

// Applies random operations to the cache and to a map. The cache may lack an entry only if it has counted an eviction.
class ModelRun {
 public:
  ModelRun(unsigned seed, unsigned key_count) : random_(seed), key_count_(key_count), cache_({256 * kKiB, 12}, seed) {}

  void step() {
    const std::string key = "key" + std::to_string(below(key_count_));
    const unsigned choice = below(1000);
    if (choice < 500) {
      const Entry entry{std::string(below(8) == 0 ? below(900) : below(60), static_cast<char>(below(256))),
                        now_ + 1 + below(400)};
      REQUIRE(cache_.put(key, entry.value, entry.discard_at, now_));
      model_[key] = entry;
    } else if (choice < 550) {
      cache_.store().erase(text_bytes(key), cache_.arena().hash(text_bytes(key)));
      model_.erase(key);
    } else if (choice < 570) {
      cache_.store().compact_one_segment(++now_);
    } else if (choice == 570) {
      purge({key, key + "\xff"});
    } else if (choice == 571) {
      cache_.restart(now_);
      REQUIRE_FALSE(cache_.store().damage_at_start().any());
    } else {
      cache_.hit(key);
    }
    compare(key);
  }

  void compare_all() {
    for (unsigned i = 0; i < key_count_; ++i) compare("key" + std::to_string(i));
    const arena::Findings findings = arena::verify(cache_.arena());
    REQUIRE(findings.faults == 0);
    REQUIRE(findings.entries == cache_.store().entries());
  }

  [[nodiscard]] std::uint64_t count(arena::Counter counter) const { return cache_.count(counter); }

 private:
  struct Entry {
    std::string value;
    Time discard_at;
  };

  unsigned below(unsigned limit) { return static_cast<unsigned>(random_() % limit); }

  void purge(const arena::KeyRange& range) {
    for (std::uint32_t shard = 0; shard < cache_.arena().geometry().shard_count(); ++shard) {
      cache_.store().erase_range(shard, range, now_);
    }
    model_.erase(model_.lower_bound(range.begin), model_.lower_bound(range.end));
  }

  void compare(const std::string& key) {
    const std::optional<arena::Entry> entry = cache_.find(key);
    const auto expected = model_.find(key);
    if (entry) {
      REQUIRE(expected != model_.end());
      REQUIRE(as_text(entry->value()) == expected->second.value);
      REQUIRE(entry->discard_at() == expected->second.discard_at);
    } else if (expected != model_.end()) {
      if (expected->second.discard_at > now_) REQUIRE(++missing_ <= count(arena::Counter::evictions));
      model_.erase(expected);
    }
  }

  std::mt19937 random_;
  unsigned key_count_;
  test::MemoryArena cache_;
  std::map<std::string, Entry> model_;
  Time now_ = test::kStart;
  std::uint64_t missing_ = 0;
};

TEST_CASE("the cache agrees with a map, and loses nothing while there is room") {
  for (unsigned seed = 1; seed <= 8; ++seed) {
    CAPTURE(seed);
    const bool fits = seed % 2 == 0;
    ModelRun run(seed, fits ? 1200 : 6000);
    for (int step = 1; step <= 60000; ++step) {
      run.step();
      if (step % 5000 == 0) run.compare_all();
    }
    CHECK((run.count(arena::Counter::evictions) == 0) == fits);
    CHECK(run.count(arena::Counter::expirations) > 0);
    CHECK(run.count(arena::Counter::moved) > 0);
    CHECK(run.count(arena::Counter::damaged) == 0);
  }
}

}  // namespace
}  // namespace larder::server
