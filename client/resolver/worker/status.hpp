#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "client/common/fleet/shared_state.hpp"

namespace larder::resolver {

// One process writes it, so it needs no locked instruction.
class Counter {
 public:
  void add(std::uint64_t count = 1) noexcept { set(get() + count); }
  void set(std::uint64_t value) noexcept { value_.store(value, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const noexcept { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_;
};

// Where a reply came from.
enum class Source : std::uint8_t { cache, fleet, upstream, stale, local, blocked, failure, rejected };
inline constexpr auto kSourceNames =
    std::to_array<std::string_view>({"cache", "fleet", "upstream", "stale", "local", "blocked", "failure", "rejected"});

// What a worker tells the supervisor, in memory that they share. Its successor counts on from where it ended.
struct alignas(64) WorkerStatus {
  static constexpr std::size_t kTypes = 259;  // Up to CAA, and one for all the rest.
  static constexpr std::size_t kRcodes = 17;  // Up to BADVERS.

  // These hold only while the worker lives.
  std::atomic<bool> serving;
  std::atomic<bool> cache_connected;
  Counter pending_misses;
  Counter tcp_connections;

  Counter heartbeats;
  Counter misses;
  Counter prefetches;
  Counter overloads;
  Counter tcp_evictions;
  Counter query_log_drops;
  std::array<Counter, kSourceNames.size()> by_source;
  std::array<Counter, kRcodes> by_rcode;
  std::array<Counter, kTypes> by_type;
  fleet::Counters fleet;
};

}  // namespace larder::resolver
