#pragma once

#include "client/resolver/clock.hpp"
#include "client/resolver/sources/answer_source.hpp"

namespace larder::resolver {

// Merges a miss with the same miss in another process, through the library's table of open misses. The first process
// passes its miss on. The others hold theirs until its answer is in the cache, and pass them on if none comes.
class MergingSource final : public AnswerSource {
 public:
  static constexpr Milliseconds kPollInterval{1};

  // It calls `on_wait` for each miss that begins to wait.
  MergingSource(Scheduler& scheduler, cache::Handle& handle, std::function<void()> on_wait)
      : handle_(handle), on_wait_(std::move(on_wait)), timer_(scheduler.make_precise_timer([this] { poll(); })) {}

  void resolve(Miss& miss, MissResults& results) override;

 private:
  struct Claim;
  struct Waiting {
    std::weak_ptr<Miss> miss;
    MissResults* results;
    cache::MissRole role;
  };

  void join(Miss& miss, MissResults& results, bool may_wait);
  void poll();

  cache::Handle& handle_;
  std::function<void()> on_wait_;
  std::unique_ptr<Timer> timer_;
  std::vector<Waiting> waiting_;
};

}  // namespace larder::resolver
