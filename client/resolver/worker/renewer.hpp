#pragma once

#include <functional>

#include "client/lib/answers/answer_cache.hpp"
#include "client/resolver/clock.hpp"

namespace larder::resolver {

// Fetches the popular answers that larderd hands this worker as they expire. An idle worker is handed none, so it does
// not wake up to look.
class Renewer {
 public:
  using Refresh = std::function<void(const dns::Lookup&)>;

  Renewer(Scheduler& scheduler, dns::AnswerCache& cache, bool is_enabled, Refresh refresh)
      : cache_(cache), refresh_(std::move(refresh)), timer_(scheduler.make_timer([this] { poll(); })) {
    if (!is_enabled) stop();
  }

  // Call it once a second.
  void tick() {
    const std::uint64_t lookups = cache_.handle().lookups();
    idle_seconds_ = std::exchange(lookups_seen_, lookups) != lookups ? 0 : std::min(idle_seconds_ + 1, kStopAfter);
    poll();
  }

  // Tells larderd to hand the keys to other workers.
  void stop() {
    dns::Settings settings = cache_.settings();
    settings.prefetch_budget = 0;
    cache_.configure(std::move(settings));
  }

 private:
  // This leaves time for the last renewals to finish.
  static constexpr Seconds kStopAfter = arena::kRenewalIdleSeconds + 5;
  static constexpr Milliseconds kInterval{25};
  static constexpr Milliseconds kBusyInterval{1};
  // A turn takes this many at most, so that clients' queries are not kept waiting.
  static constexpr unsigned kMostAtOnce = 64;

  void poll() {
    if (idle_seconds_ == kStopAfter || cache_.settings().prefetch_budget == 0) return;
    unsigned taken = 0;
    for (; taken < kMostAtOnce && cache_.next_renewal(lookup_); ++taken) refresh_(lookup_);
    timer_->start(taken >= kMostAtOnce / 16 ? kBusyInterval : kInterval);
  }

  dns::AnswerCache& cache_;
  Refresh refresh_;
  std::unique_ptr<Timer> timer_;
  dns::Lookup lookup_;
  std::uint64_t lookups_seen_ = 0;
  Seconds idle_seconds_ = kStopAfter;
};

}  // namespace larder::resolver
