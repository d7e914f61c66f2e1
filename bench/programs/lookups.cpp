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

// Their entries take many times the room of any CPU's caches.
constexpr std::uint64_t kMostSurveyed = 4'000'000;
// Every reply's ID and size are checked, and one burst in this many byte by byte.
constexpr std::uint64_t kThoroughEvery = 8;

// Zero, but the CPU cannot know so until it has `value`.
std::size_t zero_after(std::size_t value) noexcept {
  std::size_t mask = 0;
  asm("" : "+r"(mask));
  return value & mask;
}

}  // namespace

Lookups::Lookups(Contender& contender, Shape shape)
    : contender_(contender), shape_(shape), random_(random_seed()), replies_(kBurst * kResponseRoom) {}

void Lookups::choose_among(EntryNumber first, std::uint64_t count) {
  first_ = first;
  count_ = count;
  surveyed_.clear();
}

Figures Lookups::survey(const std::string& directory) {
  cache::Handle handle{arena::CacheDir(directory)};
  handle.maintain();
  if (handle.arena() == nullptr) throw Error(handle.last_error());
  const std::uint64_t stride = 1 + arena::measure_usage(*handle.arena()).entries / (kMostSurveyed + kMostSurveyed / 4);
  std::uint64_t seen = 0;
  surveyed_.clear();
  arena::Walker(*handle.arena()).for_each([&](const arena::Walker::Visit& visit) {
    if (seen++ % stride != 0) return;
    const auto key = dns::parse_key(visit.entry.key());
    if (const auto entry = key ? entry_named(text_bytes(key->name)) : std::nullopt) surveyed_.push_back(*entry);
  });
  std::ranges::shuffle(surveyed_, std::mt19937_64(random_.next()));
  return Figures().add("entries", seen).add("chosen", surveyed_.size());
}

Figures Lookups::run(Pace pace, double seconds) {
  const HeapCounts before = heap_counts();
  std::uint64_t bursts = 0;
  std::uint64_t hits = 0;
  double timed_seconds = 0;
  for (const Stopwatch round; round.seconds() < seconds; ++bursts) {
    prepare();
    const Stopwatch burst;
    look_up(pace);
    timed_seconds += burst.seconds();
    hits += check(bursts % kThoroughEvery == 0);
  }
  const std::uint64_t allocations = heap_counts().allocations - before.allocations;
  return Figures()
      .add("ns", per(timed_seconds * 1e9, bursts * kBurst))
      .add("lookups", bursts * kBurst)
      .add("hit_share", per(hits, bursts * kBurst))
      .add("allocations", allocations);
}

void Lookups::prepare() {
  for (std::size_t i = 0; i < kBurst; ++i) {
    entries_[i] = surveyed_.empty() ? first_ + random_.below(count_) : surveyed_[next_surveyed_++ % surveyed_.size()];
    lookups_[i] = {.query = queries_[i].data(),
                   .query_size = write_query(shape_, entries_[i], queries_[i].data()),
                   .reply = &replies_[i * kResponseRoom],
                   .reply_capacity = kResponseRoom,
                   .transport = LARDER_UDP};
  }
}

void Lookups::look_up(Pace pace) {
  switch (pace) {
    case Pace::singly:
      for (std::size_t i = 0; i < kBurst; ++i) {
        larder_lookup& lookup = lookups_[i];
        contender_.answer(lookup);
        if (lookup.status == LARDER_OK) i += zero_after(lookup.reply[lookup.reply_size - kOptBytes - 1]);
      }
      break;
    case Pace::overlapped:
      for (larder_lookup& lookup : lookups_) contender_.answer(lookup);
      break;
    case Pace::batched:
      for (std::size_t i = 0; i < kBurst; i += kBatchSize) contender_.answer_batch({&lookups_[i], kBatchSize});
      break;
  }
}

std::size_t Lookups::check(bool every_byte) const {
  std::size_t hits = 0;
  for (std::size_t i = 0; i < kBurst; ++i) {
    const larder_lookup& lookup = lookups_[i];
    if (lookup.status == LARDER_MISS) continue;
    if (lookup.status != LARDER_OK || lookup.reply_size != response_bytes(shape_, entries_[i]) ||
        dns::read16(lookup.reply) != dns::read16(lookup.query) ||
        (every_byte && !is_right_reply(shape_, entries_[i], {lookup.reply, lookup.reply_size}))) {
      throw Error(fmt::format("the reply for entry {} is wrong", entries_[i]));
    }
    ++hits;
  }
  return hits;
}

}  // namespace larder::bench
