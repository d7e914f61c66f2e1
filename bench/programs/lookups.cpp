#include "bench/programs/lookups.hpp"

#include <algorithm>
#include <random>

#include "arena/scan/usage.hpp"
#include "arena/scan/walk.hpp"
#include "arena/support/base/error.hpp"
#include "bench/programs/heap.hpp"
#include "client/lib/cache/handle.hpp"
#include "client/lib/dns/key.hpp"

namespace larder::bench {
namespace {

// A survey keeps at most this many entries, which is still far more than any CPU's caches hold.
constexpr std::uint64_t kMaxSurveyed = 4'000'000;
// Every reply's ID and size are checked. In one burst out of this many, every byte is. So is every byte of a
// reply whose names are compressed to another size than the response's.
constexpr std::uint64_t kFullCheckEvery = 8;

// Returns 0, in a way that makes the CPU wait for `value`. That stops it from overlapping two lookups.
std::size_t zero_after(std::size_t value) noexcept {
  std::size_t mask = 0;
  asm("" : "+r"(mask));
  return value & mask;
}

}  // namespace

LookupTimer::LookupTimer(CacheAdapter& adapter, Shape shape)
    : adapter_(adapter), shape_(shape), random_(random_seed()), replies_(kBurst * kResponseRoom) {}

void LookupTimer::choose_among(EntryNumber first, std::uint64_t count) {
  first_ = first;
  count_ = count;
  surveyed_.clear();
}

Figures LookupTimer::survey(const std::string& directory) {
  cache::Handle handle{arena::CacheDir(directory)};
  handle.maintain();
  if (handle.arena() == nullptr) throw Error(handle.last_error());
  const std::uint64_t stride = 1 + arena::measure_usage(*handle.arena()).entries / (kMaxSurveyed + kMaxSurveyed / 4);
  std::uint64_t seen = 0;
  surveyed_.clear();
  arena::Walker(*handle.arena()).for_each([&](const arena::Walker::Visit& visit) {
    if (seen++ % stride != 0) return;
    const auto key = dns::parse_key(visit.entry.key());
    if (const auto entry = key ? entry_named(shape_, text_bytes(key->name), key->type) : std::nullopt) {
      surveyed_.push_back(*entry);
    }
  });
  std::ranges::shuffle(surveyed_, std::mt19937_64(random_.next()));
  return Figures().add("entries", seen).add("chosen", surveyed_.size());
}

Figures LookupTimer::run(LookupMode mode, double seconds) {
  const HeapCounts before = heap_counts();
  std::uint64_t bursts = 0;
  std::uint64_t hits = 0;
  double timed_seconds = 0;
  for (const Stopwatch round; round.seconds() < seconds; ++bursts) {
    prepare();
    const Stopwatch burst;
    look_up(mode);
    timed_seconds += burst.seconds();
    hits += check(bursts % kFullCheckEvery == 0);
  }
  const std::uint64_t allocations = heap_counts().allocations - before.allocations;
  return Figures()
      .add("ns", per(timed_seconds * 1e9, bursts * kBurst))
      .add("lookups", bursts * kBurst)
      .add("hit_share", per(hits, bursts * kBurst))
      .add("allocations", allocations);
}

void LookupTimer::prepare() {
  for (std::size_t i = 0; i < kBurst; ++i) {
    entries_[i] = surveyed_.empty() ? first_ + random_.below(count_) : surveyed_[next_surveyed_++ % surveyed_.size()];
    lookups_[i] = {.query = queries_[i].data(),
                   .query_size = write_query(shape_, entries_[i], queries_[i].data()),
                   .reply = &replies_[i * kResponseRoom],
                   .reply_capacity = kResponseRoom,
                   .transport = LARDER_UDP};
  }
}

void LookupTimer::look_up(LookupMode mode) {
  switch (mode) {
    case LookupMode::singly:
      for (std::size_t i = 0; i < kBurst; ++i) {
        larder_lookup& lookup = lookups_[i];
        adapter_.answer(lookup);
        if (lookup.status == LARDER_OK) i += zero_after(lookup.reply[lookup.reply_size - kOptBytes - 1]);
      }
      break;
    case LookupMode::overlapped:
      for (larder_lookup& lookup : lookups_) adapter_.answer(lookup);
      break;
    case LookupMode::batched:
      for (std::size_t i = 0; i < kBurst; i += kBatchSize) adapter_.answer_batch({&lookups_[i], kBatchSize});
      break;
  }
}

std::size_t LookupTimer::check(bool every_byte) const {
  std::size_t hits = 0;
  for (std::size_t i = 0; i < kBurst; ++i) {
    const larder_lookup& lookup = lookups_[i];
    if (lookup.status == LARDER_MISS) continue;
    const bool has_usual_size = lookup.reply_size == response_bytes(shape_, entries_[i]);
    if (lookup.status != LARDER_OK || (!has_usual_size && !is_realistic(shape_)) ||
        dns::read16(lookup.reply) != dns::read16(lookup.query) ||
        ((every_byte || !has_usual_size) && !is_right_reply(shape_, entries_[i], {lookup.reply, lookup.reply_size}))) {
      throw Error(fmt::format("the reply for entry {} is wrong", entries_[i]));
    }
    ++hits;
  }
  return hits;
}

}  // namespace larder::bench
