#pragma once

#include <array>
#include <vector>

#include "bench/adapters/cache_adapter.hpp"
#include "bench/programs/figures.hpp"
#include "bench/workload/split_mix.hpp"
#include "bench/workload/workload.hpp"

namespace larder::bench {

enum class LookupMode : std::uint8_t {
  singly,  // The address of each query depends on the last reply's record data, as each step of a pointer chase does.
  overlapped,
  batched,
};

// Times lookups in short bursts. Queries are made before each burst and replies checked after it, off the clock, so
// both are in the CPU's cache as they would be after a socket call.
class LookupTimer {
 public:
  LookupTimer(CacheAdapter& adapter, Shape shape);

  void choose_among(EntryNumber first, std::uint64_t count);
  // Makes lookups choose among the entries of a larder arena, or a sample of them. The survey counts as no hit.
  Figures survey(const std::string& directory);

  Figures run(LookupMode mode, double seconds);

 private:
  static constexpr std::size_t kBurst = 4 * kBatchSize;

  void prepare();
  void look_up(LookupMode mode);
  // Returns the number of hits.
  std::size_t check(bool every_byte) const;

  CacheAdapter& adapter_;
  Shape shape_;
  SplitMix random_;
  EntryNumber first_ = 0;
  std::uint64_t count_ = 1;
  std::vector<EntryNumber> surveyed_;  // These are in random order.
  std::size_t next_surveyed_ = 0;
  std::array<EntryNumber, kBurst> entries_{};
  std::array<larder_lookup, kBurst> lookups_{};
  std::array<std::array<std::uint8_t, kQueryRoom>, kBurst> queries_{};
  std::vector<std::uint8_t> replies_;
};

}  // namespace larder::bench
