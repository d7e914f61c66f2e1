// A worker keeps a sample of its latest queries in shared memory, from which the supervisor works out the busiest
// names, clients and failing zones when it is asked. The sample is of every query while there are few.
#pragma once

#include <array>
#include <atomic>
#include <functional>

#include "arena/clock.hpp"
#include "arena/support/base/bytes.hpp"
#include "arena/support/base/random.hpp"
#include "client/resolver/sources/answer_source.hpp"

namespace larder::resolver {

// One query, apart from its name.
struct QuerySample {
  [[nodiscard]] Bytes client() const noexcept { return Bytes(ip).first(is_ipv6 ? 16 : 4); }

  Time second;
  std::uint32_t weight;  // The sample stands for this many queries.
  std::array<std::uint8_t, 16> ip;
  dns::Type type;
  std::uint16_t error;  // This is the Extended DNS Error of a failure.
  ReplySource source;
  bool has_failed;
  bool is_ipv6;
  std::uint8_t name_bytes;
};

// Holds the latest samples. One process writes, never waits and may die at any instant. Zeroed memory is an empty ring.
// Each record is a name, padded to whole words, and then its QuerySample, so that a reader can walk back from the end.
class SampleRing {
 public:
  static constexpr std::size_t kWords = 65536;

  // Returns how many words it wrote. Requires that the name has `sample.name_bytes` bytes.
  std::size_t push(const QuerySample& sample, Bytes name) noexcept;
  // Calls `visitor(sample, name)` for each sample of the second `first` or later, the newest first. Returns false if
  // some of those may have been overwritten.
  bool read_since(Time first, const std::function<void(const QuerySample&, Bytes)>& visitor) const;

 private:
  std::atomic<std::uint64_t> end_;  // This counts all words that were ever written.
  std::array<std::atomic<std::uint64_t>, kWords> words_;
};

// Picks queries for a ring at random, at a rate that makes the ring last for over ten seconds.
class QuerySampler {
 public:
  explicit QuerySampler(SampleRing& ring, FastRandom random = FastRandom()) noexcept : ring_(ring), random_(random) {}

  // Returns true if the caller is to add() this query.
  [[nodiscard]] bool picks(Time now) noexcept {
    if (now != second_) [[unlikely]]
      start_second(now);
    return random_.next() <= threshold_;
  }
  // Fills in the sample's second, weight and size of name.
  void add(QuerySample sample, Bytes name) noexcept;

 private:
  void start_second(Time now) noexcept;
  void set_weight(std::uint64_t weight) noexcept;

  SampleRing& ring_;
  FastRandom random_;
  Time second_ = 0;
  std::uint32_t weight_ = 1;  // One query in this many is picked.
  std::uint32_t threshold_ = UINT32_MAX;
  std::size_t words_at_weight_ = 0;
  std::uint64_t words_if_all_ = 0;  // All of this second's queries would have taken this many words.
};

}  // namespace larder::resolver
