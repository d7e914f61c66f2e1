#pragma once

#include <array>
#include <atomic>

#include "client/common/fleet/shared_state.hpp"
#include "client/resolver/sources/answer_source.hpp"

namespace larder::resolver {

// A counter in shared memory. Only one process writes it, so it needs no locked instruction.
class Counter {
 public:
  void add(std::uint64_t count = 1) noexcept { set(get() + count); }
  void set(std::uint64_t value) noexcept { value_.store(value, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const noexcept { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_;
};

// Counts replies by the query's type, by rcode and by source.
struct ReplyCounters {
  static constexpr std::size_t kTypes = 259;  // The types up to CAA have a counter each, and the rest share one.
  static constexpr std::size_t kRcodes = 24;  // The last is BADCOOKIE.

  void add(dns::Type type, dns::Rcode rcode, ReplySource source) noexcept {
    by_type[std::min(static_cast<std::size_t>(type), kTypes - 1)].add();
    by_rcode[std::min(static_cast<std::size_t>(rcode), kRcodes - 1)].add();
    by_source[static_cast<std::size_t>(source)].add();
  }

  std::array<Counter, kReplySourceNames.size()> by_source;
  std::array<Counter, kRcodes> by_rcode;
  std::array<Counter, kTypes> by_type;
};

// Says why a query or a connection was turned away before it was served.
enum class Rejection : std::uint8_t { denied, rate_limit, proxy_header, handshake, http };
inline constexpr auto kRejectionNames =
    std::to_array<std::string_view>({"denied", "rate_limit", "proxy_header", "handshake", "http"});

// A worker's state and counters, in memory that the supervisor reads. A later worker reuses it and continues the
// counts.
struct alignas(64) WorkerStatus {
  void count(Rejection reason) noexcept { rejections[static_cast<std::size_t>(reason)].add(); }

  // The supervisor clears these four when the worker exits.
  std::atomic<bool> serving;
  std::atomic<bool> cache_connected;
  Counter pending_misses;
  Counter tcp_connections;

  Counter heartbeats;
  Counter socket_datagrams;
  Counter xdp_datagrams;
  Counter misses;
  Counter miss_waits;
  Counter prefetches;
  Counter overloads;
  Counter tcp_evictions;
  Counter query_log_drops;
  std::array<Counter, kRejectionNames.size()> rejections;
  ReplyCounters replies;
  fleet::Counters fleet;
};

}  // namespace larder::resolver
