#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "arena/clock.hpp"

namespace larder::server {

// Tells how many of a segment's live bytes have expired, without reading the segment. The first bins are a second wide,
// and after those there are four bins for each doubling of the lifetime. So bytes count as expired late by at most a
// quarter of their lifetime, and never early.
class ExpiryHistogram {
 public:
  ExpiryHistogram() = default;
  explicit ExpiryHistogram(Time start) noexcept : start_(start) {}

  void add(Time discard_at, std::uint32_t bytes) noexcept { total_for(discard_at) += bytes; }
  void remove(Time discard_at, std::uint32_t bytes) noexcept {
    std::uint32_t& total = total_for(discard_at);
    total -= std::min(total, bytes);
  }
  void advance(Time now) noexcept {
    for (const unsigned current = bin_of(now + 1); first_open_bin_ < current; ++first_open_bin_) {
      expired_bytes_ += bins_[first_open_bin_];
    }
  }
  [[nodiscard]] std::uint32_t expired_bytes() const noexcept { return expired_bytes_; }

 private:
  static constexpr unsigned kBins = 88;  // The last bin starts after three months, and never counts as expired.

  [[nodiscard]] unsigned bin_of(Time time) const noexcept {
    const Seconds age = time - std::min(time, start_);
    const auto dropped_bits = static_cast<unsigned>(std::bit_width(age >> 3));
    return std::min(4 * dropped_bits + (age >> dropped_bits), kBins - 1);
  }
  [[nodiscard]] std::uint32_t& total_for(Time discard_at) noexcept {
    const unsigned bin = bin_of(discard_at);
    return bin < first_open_bin_ ? expired_bytes_ : bins_[bin];
  }

  Time start_ = 0;
  unsigned first_open_bin_ = 0;
  std::uint32_t expired_bytes_ = 0;
  std::array<std::uint32_t, kBins> bins_{};
};

}  // namespace larder::server
