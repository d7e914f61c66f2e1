#pragma once

#include <algorithm>
#include <cmath>

#include "arena/renewal_queue.hpp"

namespace larder::server {

// Keeps the renewals of one group of clients within their budget, and spends that on the most popular entries.
//
// An entry's *demand* is the number of lookups that it gets in one lifetime. Without renewals, a demand of x causes
// x / (1 + x) fetches a lifetime, each with a wait. With them it causes one fetch and no wait. So only 1 / (1 + x) of a
// renewal is extra traffic, and each extra fetch saves x waits.
class RenewalBudget {
 public:
  RenewalBudget() = default;
  explicit RenewalBudget(arena::RenewalTerms terms) noexcept : terms_(terms) {}

  [[nodiscard]] const arena::RenewalTerms& terms() const noexcept { return terms_; }

  [[nodiscard]] static double extra_for(double demand) noexcept { return 1 / (1 + demand); }
  // Estimates the same without bias, from the hits that one renewed lifetime really had.
  [[nodiscard]] static double extra_after(double hits) noexcept { return hits == 0 ? 1 : 1 / (hits + 3); }

  // The less is left, the more demand it takes, so the bar settles where spending equals income.
  [[nodiscard]] bool allows(double demand) const noexcept {
    const double left = std::clamp(balance_ / limit(), 0.0, 1.0);
    const double change = gain(1, extra_for(demand));
    return demand >= kMostBar * std::pow(kLeastBar / kMostBar, left) && (change >= 0 || balance_ + change >= 0);
  }

  // Records some fetches, of which `extra` would not have happened without renewals. The others earn credit.
  void record(double fetches, double extra) noexcept {
    needed_lately_ = std::max(0.0, needed_lately_ + fetches - extra);
    balance_ = std::clamp(balance_ + gain(fetches, extra), -kDebtFactor * limit(), limit());
  }

  // Lets credit fade, so that the clients cannot save up for a burst, and fall silent when nobody asks.
  void pass(Seconds seconds) noexcept {
    needed_lately_ *= std::exp(seconds / -kCreditSeconds);
    record(0, 0);
  }

 private:
  static constexpr double kLeastBar = 0.15;
  static constexpr double kMostBar = 6;
  static constexpr double kCreditSeconds = 30;
  static constexpr double kLeastLimit = 3;
  static constexpr double kDebtFactor = 4;

  [[nodiscard]] double share() const noexcept { return terms_.budget / 100.0; }
  [[nodiscard]] double gain(double fetches, double extra) const noexcept { return share() * (fetches - extra) - extra; }
  [[nodiscard]] double limit() const noexcept { return std::max(share() * needed_lately_, kLeastLimit); }

  arena::RenewalTerms terms_;
  double balance_ = 0;
  double needed_lately_ = 0;
};

}  // namespace larder::server
