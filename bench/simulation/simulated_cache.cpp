#include "bench/simulation/simulated_cache.hpp"

#include <sys/mman.h>

#include "arena/support/base/error.hpp"

namespace larder::bench {
namespace {

constexpr std::uint64_t kSimulationSeed = 1;

std::uint8_t* map_private(std::size_t bytes) {
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw os_error("cannot map the simulated arena");
  ::madvise(memory, bytes, MADV_HUGEPAGE);
  return static_cast<std::uint8_t*>(memory);
}

arena::Arena formatted(std::uint8_t* memory, const arena::Geometry& geometry) {
  const arena::Arena arena({memory, geometry.arena_bytes}, arena::make_superblock(geometry, kSimulationSeed, {}));
  server::format_arena(arena);
  return arena;
}

}  // namespace

void SimulatedCache::Unmap::operator()(std::uint8_t* memory) const noexcept { ::munmap(memory, bytes); }

SimulatedCache::SimulatedCache(std::size_t bytes, arena::RenewalTerms terms)
    : SimulatedCache(arena::Geometry::for_size(bytes), terms) {}

SimulatedCache::SimulatedCache(const arena::Geometry& geometry, arena::RenewalTerms terms)
    : terms_(terms),
      memory_(map_private(geometry.arena_bytes), {geometry.arena_bytes}),
      cache_(std::make_unique<server::Generation>(formatted(memory_.get(), geometry), now_)),
      random_(kSimulationSeed) {}

void SimulatedCache::pass_a_second(const std::function<void(Bytes)>& renew) {
  std::vector<std::string> keys;
  cache_.renewals().sweep(now_, std::chrono::seconds(1), [&](const arena::RenewalTerms&, Bytes key) {
    keys.emplace_back(as_text(key));
    return true;
  });
  for (const std::string& key : keys) renew(text_bytes(key));
  cache_.estimator().publish(now_);
  ++now_;
  // The server tidies when it is idle, which at the simulated rates it is in every second.
  while (cache_.store().compact_one_segment(now_)) {
  }
}

bool SimulatedCache::look_up(Bytes key) {
  const arena::KeyHash hash = arena().hash(key);
  const bool is_hit = arena::find(arena(), key, hash, *found_) && now_ < found_->entry().discard_at();
  const arena::Heat level = arena::level_from(random_.next());
  cache_.store().count(is_hit ? arena::Counter::hits : arena::Counter::misses);
  if (!is_hit || arena::is_reported(level, found_->entry().heat(), cache_.estimator().samples(hash))) {
    server::Message report{arena::MessageKind::hit, level, is_hit ? found_->offset() : arena::kNoOffset, hash};
    cache_.apply({&report, 1}, now_);
  }
  return is_hit;
}

void SimulatedCache::insert(const arena::EntryFields& fields) {
  arena::write_entry(fields, message_.data());
  server::Message insert{
      arena::MessageKind::insert, 0, arena().header().purge_epoch.load(), {}, message_.data(), terms_};
  cache_.apply({&insert, 1}, now_);
  if (arena().header().count(arena::Counter::refused_inserts) != 0) throw Error("an entry was not stored");
}

}  // namespace larder::bench
