#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "client/common/fleet/shared_state.hpp"
#include "client/resolver/sources/answer_source.hpp"
#include "client/resolver/worker/query_samples.hpp"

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

// Counts replies by the query's type, by rcode, by source and by how long they waited.
struct ReplyCounters {
  static constexpr std::size_t kTypes = 259;  // The types up to CAA have a counter each, and the rest share one.
  static constexpr std::size_t kRcodes = 24;  // The last is BADCOOKIE.
  static constexpr auto kWaitBounds = std::to_array<Microseconds>(
      {Microseconds(100), Milliseconds(1), Microseconds(2500), Milliseconds(5), Milliseconds(10), Milliseconds(25),
       Milliseconds(50), Milliseconds(100), Milliseconds(250), Milliseconds(500), Milliseconds(1000),
       Milliseconds(2500), Milliseconds(5000)});

  void add(dns::Type type, dns::Rcode rcode, ReplySource source, Microseconds wait) noexcept {
    by_type[std::min(static_cast<std::size_t>(type), kTypes - 1)].add();
    by_rcode[std::min(static_cast<std::size_t>(rcode), kRcodes - 1)].add();
    by_source[static_cast<std::size_t>(source)].add();
    if (wait == Microseconds::zero()) return by_wait[0].add();
    by_wait[std::ranges::lower_bound(kWaitBounds, wait) - kWaitBounds.begin()].add();
    wait_microseconds.add(wait.count());
  }

  std::array<Counter, kReplySourceNames.size()> by_source;
  std::array<Counter, kWaitBounds.size() + 1> by_wait;
  Counter wait_microseconds;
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
  SampleRing query_samples;
  SampleRing failure_samples;
};

}  // namespace larder::resolver
