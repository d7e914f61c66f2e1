#pragma once

#include <vector>

#include "server/store/ending_counts.hpp"
#include "server/store/index_writer.hpp"

namespace larder::server {

struct Damage {
  std::uint64_t lost_entries = 0;
  std::uint32_t mended_shards = 0;  // Their directory word or label was wrong.
  bool mended_header = false;

  [[nodiscard]] bool any() const noexcept { return lost_entries != 0 || mended_shards != 0 || mended_header; }
};

struct Recovered {
  std::vector<Segment> segments;
  std::vector<Shard> shards;
  EndingCounts endings;
  Damage damage;
};

// Works out the server's records from the index, wherever the last server stopped and whatever the bytes have suffered.
// It checks every entry and unlinks the damaged ones. Readers may run meanwhile, and it may itself stop at any store.
[[nodiscard]] Recovered recover(const arena::Arena& arena, Time now);

}  // namespace larder::server
