#pragma once

#include "client/resolver/clock.hpp"
#include "client/resolver/sources/answer_source.hpp"

namespace larder::resolver {

// Merges a miss with the same miss in another process, through the library's table of open misses. The first process
// passes its miss on. The others hold theirs until its answer is in the cache, and pass them on if none comes.
class MergingSource final : public AnswerSource {
 public:
  static constexpr Milliseconds kPollInterval{1};

  MergingSource(Scheduler& scheduler, cache::Handle& handle)
      : handle_(handle), timer_(scheduler.make_precise_timer([this] { poll(); })) {}

  void resolve(Miss& miss, MissResults& results) override;

 private:
  struct Claim;
  struct Waiting {
    Miss* miss;
    MissResults* results;
    cache::MissRole role;
  };

  void join(Miss& miss, MissResults& results, bool may_wait);
  void poll();

  cache::Handle& handle_;
  std::unique_ptr<Timer> timer_;
  std::vector<Waiting> waiting_;
};

}  // namespace larder::resolver
