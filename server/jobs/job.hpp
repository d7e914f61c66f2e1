#pragma once

#include <chrono>
#include <cstdint>
#include <future>

#include "arena/clock.hpp"

namespace larder::server {

// A job is long work that the server does in short steps, so that it can serve the rings in between.
class Job {
 public:
  enum class State { working, waiting, done };

  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  // Does one step. Throws if the job has failed.
  virtual State step(Time now) = 0;
  // Returns the number that goes in the reply.
  [[nodiscard]] virtual std::uint64_t result() const noexcept { return 0; }
};

// Returns whether a background thread has ended, so that its result can be taken without waiting.
template <typename Result>
[[nodiscard]] bool is_ready(const std::future<Result>& result) {
  return result.valid() && result.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

// Takes a job through the index, a few shards at each step. A shard is never split between steps, so it does no harm if
// shards move in between.
class ShardCursor {
 public:
  // Calls `visitor(shard)` for about a millisecond. Returns true once every shard is done.
  template <typename Visitor>
  bool advance(std::uint32_t shard_count, const Visitor& visitor) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
    while (next_ < shard_count) {
      visitor(next_++);
      if (std::chrono::steady_clock::now() >= deadline) break;
    }
    return next_ == shard_count;
  }

 private:
  std::uint32_t next_ = 0;
};

}  // namespace larder::server
