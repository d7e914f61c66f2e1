#pragma once

#include <vector>

#include "server/store/ending_counts.hpp"
#include "server/store/index_writer.hpp"

namespace larder::server {

struct Damage {
  std::uint64_t lost_entries = 0;
  std::uint32_t repaired_shards = 0;  // Their shard pointer or label was wrong.
  bool repaired_header = false;

  [[nodiscard]] bool any() const noexcept { return lost_entries != 0 || repaired_shards != 0 || repaired_header; }
};

struct Recovered {
  std::vector<Segment> segments;
  std::vector<Shard> shards;
  EndingCounts endings;
  Damage damage;
};

// Rebuilds the server's private records from the index, wherever the last server stopped and however the bytes are
// damaged. It checks every entry and unlinks the damaged ones. Readers may run meanwhile, and recovery may itself be
// killed after any store.
[[nodiscard]] Recovered recover(const arena::Arena& arena, Time now);

}  // namespace larder::server
