#include "bench/simulation/simulation.hpp"

#include <iterator>

#include "arena/scan/usage.hpp"
#include "arena/scan/walk.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/base/file.hpp"
#include "bench/simulation/simulated_cache.hpp"
#include "bench/workload/trace.hpp"
#include "client/lib/dns/encoder.hpp"
#include "client/lib/dns/key.hpp"

namespace larder::bench {
namespace {

// Turns a response into an entry, as a client with the default settings does.
class EntryEncoder {
 public:
  // Returns nothing if the response may not be cached. The result is valid until the next call.
  std::optional<arena::EntryFields> make(Bytes response, Time now) {
    const dns::Encoded& encoded = encoder_.encode(response, dns::DnssecLevel::ad_bit, {}, now);
    if (encoded.cacheability != dns::Cacheability::cacheable) return std::nullopt;
    key_.assign(encoded.query, {.checking_disabled = encoded.query.checking_disabled()});
    return arena::EntryFields{key_.bytes(), encoded.value, encoded.discard_at};
  }

 private:
  dns::Encoder encoder_;
  dns::Key key_;
};

// A simulated cache of one shape's answers.
class SimulatedAnswers : public SimulatedCache {
 public:
  SimulatedAnswers(Shape shape, std::size_t bytes) : SimulatedCache(bytes), shape_(shape) {}

  // Stores the entry, and returns its size in the arena.
  std::size_t store(EntryNumber entry) {
    std::array<std::uint8_t, kResponseRoom> response;
    const auto fields = maker_.make({response.data(), write_response(shape_, entry, response.data())}, now());
    if (!fields) throw Error("entry " + std::to_string(entry) + " cannot be cached");
    insert(*fields);
    return arena::entry_size(*fields);
  }

  bool hits(EntryNumber entry) {
    std::array<std::uint8_t, kQueryRoom> message;
    return dns::parse_query({message.data(), write_query(shape_, entry, message.data())}, query_) &&
           look_up(dns::Key(query_, {}).bytes());
  }

 private:
  Shape shape_;
  EntryEncoder maker_;
  dns::Query query_;
};

// Adds the arena's present shares, times `weight`, to `mean`. It walks the entries instead of trusting counters.
void add_sample(const SimulatedCache& cache, double weight, ChurnResult& mean) {
  const double per_byte = weight / static_cast<double>(cache.arena().geometry().arena_bytes);
  arena::Walker(cache.arena()).for_each([&](const arena::Walker::Visit& visit) {
    double& share = cache.now() < visit.entry.discard_at() ? mean.live_share : mean.expired_share;
    share += per_byte * static_cast<double>(visit.entry.size());
  });
  mean.index_share += per_byte * static_cast<double>(arena::measure_usage(cache.arena()).index_bytes);
}

}  // namespace

FullArena fill_until_eviction(Shape shape, std::size_t arena_bytes) {
  SimulatedAnswers cache(shape, arena_bytes);
  FullArena full{.arena_bytes = cache.arena().geometry().arena_bytes};
  for (;; ++full.entries) {
    const std::size_t entry_bytes = cache.store(full.entries);
    if (cache.arena().header().count(arena::Counter::evictions) != 0) break;
    full.entry_bytes += entry_bytes;
    full.payload_bytes += payload_bytes(shape, full.entries);
  }
  const arena::Usage usage = arena::measure_usage(cache.arena());
  if (usage.entries + cache.arena().header().count(arena::Counter::evictions) != full.entries + 1) {
    throw Error("the arena lost entries that it did not count as evicted");
  }
  full.index_bytes = usage.index_bytes;
  return full;
}

ChurnResult churn(std::size_t arena_bytes, std::uint32_t queries_a_second, unsigned turnovers) {
  constexpr int kSamples = 10;
  const std::uint64_t room = arena_bytes / 128;
  const Trace trace{.order = Order::zipf, .names = 20 * room};
  SimulatedAnswers cache(Shape::churn, arena_bytes);
  std::uint64_t queries = 0;
  const auto serve_until = [&](std::uint64_t misses) {
    while (misses > 0) {
      if (++queries % queries_a_second == 0) cache.pass_a_second();
      const EntryNumber entry = trace.at(queries);
      if (cache.hits(entry)) continue;
      cache.store(entry);
      --misses;
    }
  };

  const std::uint64_t half = turnovers * room / 2;
  serve_until(half);
  const std::uint64_t warm_up_queries = queries;
  ChurnResult mean;
  for (int sample = 0; sample < kSamples; ++sample) {
    serve_until(half / kSamples);
    add_sample(cache, 1.0 / kSamples, mean);
  }
  mean.seconds = cache.now() - kBootTime;
  mean.hit_ratio = 1 - static_cast<double>(half) / static_cast<double>(queries - warm_up_queries);
  return mean;
}

RecordedSizes encode_recorded(const std::string& path, bool only_recursive) {
  const std::string contents = read_file(path, 1024 * kMiB);
  EntryEncoder maker;
  RecordedSizes recorded;
  for (Bytes rest = text_bytes(contents); !rest.empty();) {
    const std::size_t size = rest.size() < 2 ? 0 : dns::read16(rest.data());
    if (size < dns::kHeaderBytes || 2 + size > rest.size()) throw Error("'" + path + "' is not a file of responses");
    const Bytes response = rest.subspan(2, size);
    rest = rest.subspan(2 + size);
    if (only_recursive && (dns::read16(&response[2]) & dns::flag::kRecursionAvailable) == 0) continue;
    if (const auto fields = maker.make(response, kBootTime)) {
      ++recorded.entries;
      recorded.wire_bytes += size;
      recorded.entry_bytes += arena::entry_size(*fields);
    }
  }
  return recorded;
}

}  // namespace larder::bench
