#pragma once

#include <algorithm>

#include "server/store/ghosts.hpp"

namespace larder::server {

// Decides how the room for entries is split between the probation and the main queue, and which entries move up. Like
// ARC (Megiddo and Modha, 2003), it learns from the evicted keys that come back: the queue that lost them gets more.
class QueueBalance {
 public:
  // Says where an entry goes, and with what heat.
  struct Placement {
    bool is_main;
    arena::Heat heat;
  };

  // Each `main_share` is the part of the room that the main queue takes now.
  [[nodiscard]] bool evicts_from_main(double main_share) const noexcept { return main_share >= 1 - probation_share_; }

  // Returns the least heat that moves an entry from probation to main. Retries give a flood's names one hit each, so
  // one hit is enough only while main is far from its share, or once that has been seen to pay.
  [[nodiscard]] arena::Heat promotion_heat(double main_share) const noexcept {
    return one_hit_credit_ > 0 || !evicts_from_main(main_share + kMargin) ? 1 : kSureHeat;
  }

  // Both of these take the number of entries in the cache, which sets the pace of learning.
  void note_eviction(const Ghost& ghost, std::uint64_t entries) noexcept {
    if (ghost.had_expired) return;
    const double step = 1 / static_cast<double>(entries + 1);
    from_main_ += step * ((ghost.was_in_main ? 1 : 0) - from_main_);
    after_one_hit_ += step * ((!ghost.was_in_main && ghost.heat != 0 ? 1 : 0) - after_one_hit_);
  }

  // Learns from a key that is stored again, and places it. Its miss counts as a hit, and entering main uses two up.
  [[nodiscard]] Placement readmit(const Ghost& ghost, std::uint64_t entries, double main_share) noexcept {
    const auto heat = static_cast<arena::Heat>(ghost.heat + 1);
    const Placement in_main{true, static_cast<arena::Heat>(heat - std::min(heat, kSureHeat))};
    if (ghost.had_expired) return heat < promotion_heat(main_share) ? Placement{false, heat} : in_main;
    learn(ghost, 1 / static_cast<double>(entries + 1));
    // As in S3-FIFO, a key that had its chance in main starts again. Otherwise a loop would turn all of main over.
    return ghost.was_in_main ? Placement{false, 0} : in_main;
  }

  // Returns the heat that is left to an entry which outlives an eviction.
  [[nodiscard]] static arena::Heat cooled(arena::Heat heat) noexcept { return heat / 2; }

  // An entry with this heat is always promoted.
  static constexpr arena::Heat kSureHeat = 2;

 private:
  static constexpr double kLeastProbation = 0.05;
  static constexpr double kMostProbation = 0.98;
  static constexpr double kMostCredit = 0.1;
  static constexpr double kMargin = 0.4;
  static constexpr double kLeastKindShare = 0.02;
  // Main gains faster, so it wins when keys come back to both queues equally often, as they do in a loop.
  static constexpr double kProbationPace = 4;
  static constexpr double kMainPace = 6;

  // A return counts for more the rarer its kind of eviction is, so that kinds are compared by their rates of return.
  void learn(const Ghost& ghost, double step) noexcept {
    const auto weight = [&](double kind_share) { return step / std::max(kind_share, kLeastKindShare); };
    if (ghost.was_in_main) {
      probation_share_ -= kMainPace * weight(from_main_);
      one_hit_credit_ -= weight(from_main_);
    } else {
      probation_share_ += kProbationPace * weight(1 - from_main_);
      if (ghost.heat != 0) one_hit_credit_ += weight(after_one_hit_);
    }
    probation_share_ = std::clamp(probation_share_, kLeastProbation, kMostProbation);
    one_hit_credit_ = std::clamp(one_hit_credit_, -kMostCredit, kMostCredit);
  }

  double probation_share_ = 0.1;
  // This is above 0 while entries that probation dropped after one hit come back more often than main's do.
  double one_hit_credit_ = -kMostCredit;
  // These are shares of the recent evictions.
  double from_main_ = 0;
  double after_one_hit_ = 0;
};

}  // namespace larder::server
